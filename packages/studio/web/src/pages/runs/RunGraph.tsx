import { useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { api, unwrap } from "@/api/client";
import { Loaded } from "@/ui";
import WorkflowGraph from "../workflows/WorkflowGraph";
import type { Run } from "./run";
import type { Span, Tree } from "./steps/tree";

interface RunGraphProps {
  run: Run;
  tree: Tree;
  /** A member's name. */
  selected?: string;
  onSelect: (id: string) => void;
}

/** The version that the run is pinned to, with each member in the state of its latest turn. */
export default function RunGraph({ run, tree, selected, onSelect }: RunGraphProps) {
  const path = { workflow_id: run.workflow_id ?? "", version_id: run.pins.version_id ?? "" };
  const version = useQuery({
    queryKey: ["workflow-version", path],
    queryFn: () => unwrap(api.GET("/api/workflows/{workflow_id}/pins/{version_id}", { params: { path } })),
    staleTime: Infinity,
  });
  const latest = useMemo(() => {
    const spans = new Map<string, Span>();

    for (const { span, depth } of tree.all) {
      if (depth === 0 || span.kind === "model") continue;
      const other = spans.get(span.name);
      if (!other || span.status === "running" || (other.status !== "running" && span.start > other.start))
        spans.set(span.name, span);
    }
    return spans;
  }, [tree]);
  const status = useMemo(() => Object.fromEntries([...latest].map(([name, span]) => [name, span.status])), [latest]);
  return (
    <div className="grow">
      <Loaded query={version}>
        {({ yaml }) => (
          <WorkflowGraph
            blueprint={yaml}
            workflow={run.workflow}
            status={status}
            selected={selected}
            onSelect={(name) => onSelect(latest.get(name)?.id ?? "run")}
          />
        )}
      </Loaded>
    </div>
  );
}
