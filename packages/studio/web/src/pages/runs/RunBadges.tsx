import { FlaskConical, GitFork, RotateCw } from "lucide-react";
import { Badge, StatusBadge } from "@/ui";
import { isOver, type RunSummary } from "./run";

export function RunStatus({ run }: { run: RunSummary }) {
  return <StatusBadge status={run.cancelling && !isOver(run) ? "cancelling" : run.status} />;
}

export function MockBadge() {
  return (
    <Badge icon={FlaskConical} title="Stand-ins answered for the models and tools. Nothing was spent.">
      Mock
    </Badge>
  );
}

export function RunMarks({ run }: { run: RunSummary }) {
  return (
    <>
      {run.simulated && <MockBadge />}
      {run.fork_of && !run.retry_of && <Badge icon={GitFork}>Fork</Badge>}
      {run.retry_of && <Badge icon={RotateCw}>Retry</Badge>}
    </>
  );
}

export function Connection({ connected }: { connected: boolean }) {
  return <span role="status">{!connected && <StatusBadge status="warning" label="Reconnecting…" />}</span>;
}
