import { useCallback, useMemo, useState } from "react";
import { toast } from "@/ui";
import type { Editing } from "../canvas/Canvas";
import { EditError, type Mapping, renameKey } from "../model/data";
import { END, START } from "../model/diagram";
import * as graphs from "../model/graph";
import { arrange, type Point, type Positions } from "../model/layout";
import { adopt, renameAgent } from "../model/members";
import { type Aim, editGraph, type Piece, place, remove } from "../model/pieces";
import { rewrite } from "../model/rewrite";
import { diagramOf } from "../model/shapes";
import type { Builder, EditOptions } from "./context";
import type { Editor } from "./editor";
import type { Stock } from "./offers";

const ids = (boxes: { id: string }[]) => boxes.map(({ id }) => id).join();

/** The selection, and everything that the user can do to the draft. */
export function useEditing(editor: Editor, workflow: string, stock: Stock) {
  const [chosen, setChosen] = useState({ ids: [] as string[], subject: 0 });
  const select = useCallback(
    (change: (old: string[]) => string[]) => setChosen((old) => ({ ids: change(old.ids), subject: old.subject + 1 })),
    [],
  );

  const actions = useMemo(() => {
    const current = () => editor.get().source.data ?? {};
    const placesNow = () =>
      Object.fromEntries(arrange(diagramOf(current(), workflow, true), editor.get().positions).positions);

    /** Once one box has been put somewhere, all stay where they are. A pattern that changes shape starts afresh. */
    function positionsAfter(data: Mapping, renamed?: [string, string], pinned?: Positions): Positions {
      if (!pinned && !Object.keys(editor.get().positions).length) return {};
      const diagram = diagramOf(data, workflow, true);
      const isReshaped = ids(diagram.boxes) !== ids(diagramOf(current(), workflow, true).boxes);
      if (!diagram.free && isReshaped && !renamed) return {};
      const old = renamed ? (renameKey(placesNow(), ...renamed) as Positions) : placesNow();
      return Object.fromEntries(arrange(diagram, { ...old, ...pinned }).positions);
    }

    function apply(make: (data: Mapping) => EditOptions & { data: Mapping; pinned?: Positions }, quiet = false) {
      try {
        const { data, key, renamed, pinned, select: next } = make(current());
        const whole = adopt(current(), data, stock.project, workflow);
        const positions = positionsAfter(whole, renamed, pinned);
        editor.change({ yaml: rewrite(editor.get().yaml, whole), positions }, key);
        if (next) setChosen((old) => ({ ...old, ids: next }));
        return undefined;
      } catch (error) {
        if (!(error instanceof EditError)) throw error;
        if (!quiet) toast(error.message, "danger");
        return error.message;
      }
    }

    const edit: Builder["edit"] = (change, options) =>
      apply((data) => ({ ...options, data: change(data) }), options?.quiet);
    const inGraph: Builder["editGraph"] = (change, options) =>
      edit((data) => editGraph(data, workflow, change), options);

    function add(piece: Piece, aim: Aim, at?: Point) {
      apply((before) => {
        const { data, id } = place(before, stock.project, workflow, piece, aim);
        const isLoose = at && id && !aim.id && diagramOf(data, workflow).free;
        const pinned = isLoose ? { [id]: { x: Math.round(at.x - 86), y: Math.round(at.y - 30) } } : undefined;
        select(() => (id ? [id] : []));
        return { data, pinned };
      });
    }

    /** The server renames it too, so that it keeps its versions and other workflows follow. */
    async function rename(from: string, to: string) {
      if (!/^[A-Za-z_][\w-]{0,63}$/.test(to)) return "A name is a letter, then up to 63 letters, digits, _ and -.";
      if (!(await editor.flush())) return "The draft is not saved yet.";
      try {
        // A trial, so that the server is asked only for what the text can follow.
        rewrite(editor.get().yaml, renameAgent(current(), from, to));
        await editor.renameAgent(from, to, () => {
          apply((before) => {
            const data = renameAgent(before, from, to);
            const follows = !diagramOf(data, workflow).boxes.some(({ id }) => id === from);
            if (follows) setChosen((old) => ({ ...old, ids: old.ids.map((id) => (id === from ? to : id)) }));
            return { data, renamed: follows ? [from, to] : undefined };
          });
        });
        return undefined;
      } catch (error) {
        return (error as Error).message;
      }
    }

    const canvas: Editing = {
      move: (moved) => editor.change({ positions: { ...placesNow(), ...moved } }, `move ${Object.keys(moved)}`),
      tidy: () => editor.change({ positions: {} }),
      connect: (source, target) =>
        source === END || target === START || inGraph((graph) => graphs.connect(graph, source, target)),
      retarget: (wire, target) =>
        target === START ||
        inGraph((graph) => graphs.retarget(graph, wire, target), { select: [graphs.wireId({ ...wire, target })] }),
      drop: (piece, at, onto) => add(JSON.parse(piece), { id: onto, dropped: true }, at),
    };
    const removeAll = (chosenIds: string[]) => edit((data) => remove(data, workflow, chosenIds), { select: [] });
    return { canvas, edit, editGraph: inGraph, add, remove: removeAll, renameAgent: rename };
  }, [editor, workflow, stock, select]);

  return { selection: chosen.ids, subject: chosen.subject, select, actions };
}
