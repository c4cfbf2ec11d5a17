import {
  Ban,
  CircleCheck,
  CircleDashed,
  CirclePause,
  CircleX,
  Info,
  LoaderCircle,
  type LucideIcon,
  TriangleAlert,
} from "lucide-react";
import type { ReactNode } from "react";
import { sentenceCase } from "@/lib/format";

export type Tone = "neutral" | "accent" | "success" | "warning" | "danger" | "info";

export function Badge({
  tone = "neutral",
  icon: Icon,
  title,
  children,
}: {
  tone?: Tone;
  icon?: LucideIcon;
  title?: string;
  children: ReactNode;
}) {
  return (
    <span className="badge" data-tone={tone} title={title}>
      {Icon && <Icon className={Icon === LoaderCircle ? "spin" : undefined} />}
      {children}
    </span>
  );
}

const LOOKS: [Tone, LucideIcon, string[]][] = [
  [
    "success",
    CircleCheck,
    ["completed", "succeeded", "finished", "done", "ok", "passed", "healthy", "approved", "promoted"],
  ],
  ["danger", CircleX, ["failed", "error", "unhealthy", "rejected", "denied"]],
  ["info", LoaderCircle, ["running", "cancelling"]],
  ["info", Info, ["info"]],
  ["warning", CirclePause, ["waiting", "paused", "suspended", "interrupted"]],
  ["warning", TriangleAlert, ["warning", "degraded"]],
  ["neutral", Ban, ["cancelled", "stopped", "skipped", "revoked"]],
];

export function statusLook(status: string): { tone: Tone; icon: LucideIcon } {
  const [tone, icon] = LOOKS.find(([, , statuses]) => statuses.includes(status)) ?? ["neutral", CircleDashed];
  return { tone, icon };
}

/** Says the status with a word and a shape, not by colour alone. */
export function StatusBadge({ status, label }: { status: string; label?: string }) {
  return <Badge {...statusLook(status)}>{label ?? sentenceCase(status)}</Badge>;
}

interface Versioned {
  version: number | null;
  changed?: boolean;
  removed?: boolean;
}

/** Where an agent, a workflow or a dataset stands: its current version, and whether it was edited since. */
export function VersionBadge({ of: { version, changed, removed } }: { of: Versioned }) {
  if (removed) return <Badge tone="warning">Removed from its file</Badge>;
  if (version === null) return <Badge tone="warning">Not published</Badge>;
  return changed ? <Badge tone="warning">Edited since v{version}</Badge> : <Badge>v{version}</Badge>;
}
