import { useQuery } from "@tanstack/react-query";
import { ListTree } from "lucide-react";
import { Link } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { formatDollars, formatNumber, formatTokens, plural } from "@/lib/format";
import { useProject } from "@/lib/project";
import { Card, EmptyState, LinkButton, Loaded, Stat, Stats, Time, VirtualTable } from "@/ui";
import { MockBadge, RunStatus } from "../runs/RunBadges";

export function useRecentRuns() {
  const project = useProject().id;
  return useQuery({
    queryKey: ["runs", "recent", project],
    queryFn: () => unwrap(api.GET("/api/runs", { params: { query: { project, limit: 10 } } })),
    refetchInterval: 5_000,
  });
}

export function RecentRuns({ runs }: { runs: Schemas["RunSummary"][] }) {
  const project = useProject();
  return (
    <Card title="Recent runs" flush actions={runs.length > 0 && <Link to={project.path("runs")}>All runs</Link>}>
      <VirtualTable
        label="Recent runs"
        rows={runs}
        rowKey={(run) => run.id}
        rowLink={(run) => project.path(`runs/${run.id}`)}
        columns={[
          { header: "Input", cell: (run) => run.title || run.id },
          { header: "Status", width: 118, cell: (run) => <RunStatus run={run} /> },
          { header: "Workflow", minor: true, width: 104, cell: (run) => run.workflow },
          {
            header: "Cost",
            minor: true,
            width: 112,
            align: "right",
            cell: (run) => (run.simulated ? <MockBadge /> : formatDollars(run.usage.cost)),
          },
          { header: "Started", minor: true, align: "right", width: 110, cell: (run) => <Time value={run.created} /> },
        ]}
        empty={
          <EmptyState
            icon={ListTree}
            title="No runs yet"
            actions={project.canRun && <LinkButton to={project.path("simulate")}>Simulate a run</LinkButton>}
          >
            A mock run uses stand-ins for models and tools, so it needs no key and costs nothing.
          </EmptyState>
        }
      />
    </Card>
  );
}

export function Usage() {
  const project = useProject().id;
  const usage = useQuery({
    queryKey: ["usage", "overview", project],
    queryFn: () => unwrap(api.GET("/api/usage", { params: { query: { project } } })),
    refetchInterval: 30_000,
  });
  // As tall as the figures will be, so that the tables below stay put.
  if (usage.isPending)
    return (
      <Stats>
        <Stat label="Spend, 30 days" value="–" hint="Loading…" />
      </Stats>
    );
  return (
    <Loaded query={usage}>
      {({ total, by_agent }) => {
        const unpriced = total.unpriced_calls;
        const dearest = by_agent.toSorted((one, other) => other.cost - one.cost)[0];
        return (
          <Stats>
            <Stat
              label="Spend, 30 days"
              value={formatDollars(unpriced && unpriced === total.calls ? null : total.cost)}
              hint={unpriced ? `${plural(unpriced, "call")} without a price` : "Without mock runs"}
            />
            <Stat label="Model calls" value={formatNumber(total.calls)} />
            <Stat
              label="Tokens"
              value={formatTokens(total.input_tokens + total.output_tokens)}
              hint={`${formatTokens(total.input_tokens)} in, ${formatTokens(total.output_tokens)} out`}
            />
            <Stat
              label="Costliest agent"
              value={dearest?.cost ? dearest.name : "–"}
              hint={dearest?.cost ? formatDollars(dearest.cost) : undefined}
            />
          </Stats>
        );
      }}
    </Loaded>
  );
}
