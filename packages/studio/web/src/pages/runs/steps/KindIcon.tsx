import { Bot, Box, Braces, Footprints, Hand, type LucideIcon, Play, Sparkles, Workflow, Wrench } from "lucide-react";
import styles from "./steps.module.css";

const LOOKS = new Map<string, [LucideIcon, string]>([
  ["run", [Play, "neutral"]],
  ["pattern", [Workflow, "neutral"]],
  ["agent", [Bot, "accent"]],
  ["model", [Sparkles, "info"]],
  ["tool", [Wrench, "success"]],
  ["question", [Hand, "warning"]],
  ["function", [Braces, "neutral"]],
  ["step", [Footprints, "neutral"]],
]);

export const toneOfKind = (kind: string) => LOOKS.get(kind)?.[1] ?? "neutral";

export function KindIcon({ kind }: { kind: string }) {
  const Icon = LOOKS.get(kind)?.[0] ?? Box;
  return (
    <span className={styles.kind} data-tone={toneOfKind(kind)}>
      <Icon />
    </span>
  );
}
