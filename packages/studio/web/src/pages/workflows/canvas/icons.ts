import { Bot, CircleHelp, Flag, type LucideIcon, Play, Plus, Shuffle, Workflow, Wrench } from "lucide-react";
import type { Box } from "../model/diagram";

export const ICONS: Record<Box["kind"], LucideIcon> = {
  start: Play,
  end: Flag,
  agent: Bot,
  tool: Wrench,
  workflow: Workflow,
  unknown: CircleHelp,
  empty: Plus,
  step: Shuffle,
};
