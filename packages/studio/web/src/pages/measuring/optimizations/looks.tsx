import { Crown } from "lucide-react";
import type { Schemas } from "@/api/client";
import { Badge, StatusBadge } from "@/ui";

export type Optimization = Schemas["OptimizationReport"];
export type Candidate = Schemas["Candidate"];

export const BASELINE = "baseline";

export const OUTCOMES = {
  improved: { tone: "success", label: "Improved" },
  unconfirmed: { tone: "warning", label: "Not confirmed" },
  no_improvement: { tone: "neutral", label: "No improvement" },
} as const;

/** The status whose look each fate takes, and its name. */
export const FATES: Record<Candidate["status"], [string, string]> = {
  pending: ["pending", "To be raced"],
  draft: ["pending", "Stepping stone"],
  invalid: ["warning", "Invalid"],
  parked: ["waiting", "Needs review"],
  rejected: ["stopped", "Rejected"],
  accepted: ["ok", "Took the lead"],
};

export function Fate({ candidate }: { candidate: Candidate }) {
  if (candidate.id === BASELINE) return <Badge>Baseline</Badge>;
  if (candidate.leader)
    return (
      <Badge tone="success" icon={Crown}>
        Leader
      </Badge>
    );
  const [status, label] = FATES[candidate.status];
  return <StatusBadge status={status} label={label} />;
}
