import { createContext, use } from "react";
import type { Schemas } from "@/api/client";
import type { Mapping } from "../model/data";
import type { Diagram } from "../model/diagram";
import type { Aim, Piece } from "../model/pieces";
import type { Source } from "../model/source";
import type { Offers } from "./offers";

export interface EditOptions {
  /** Edits in a row with the same key are undone together, as typing is. */
  key?: string;
  /** What to select afterwards. */
  select?: string[];
  /** A box that gets another id, and keeps its position. */
  renamed?: [from: string, to: string];
}

/** What the library, the canvas and the inspector share. */
export interface Builder {
  workflow: string;
  /** The last text that parsed. */
  source: Source;
  data: Mapping;
  diagram: Diagram;
  issues: Schemas["Issue"][];
  offers: Offers;
  locked: boolean;
  /** Returns why not, if the edit cannot be made. `quiet` leaves it to the caller to say so. */
  edit: (change: (data: Mapping) => Mapping, options?: EditOptions & { quiet?: boolean }) => string | undefined;
  editGraph: (change: (graph: Mapping) => Mapping, options?: EditOptions & { quiet?: boolean }) => string | undefined;
  add: (piece: Piece, aim: Aim) => void;
  remove: (ids: string[]) => void;
  renameAgent: (from: string, to: string) => Promise<string | undefined>;
}

export const BuilderContext = createContext<Builder | undefined>(undefined);

export const useBuilder = () => use(BuilderContext) as Builder;
