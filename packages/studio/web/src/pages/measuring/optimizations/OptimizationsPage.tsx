import { Plus, TrendingUp } from "lucide-react";
import { api, type Schemas, unwrap } from "@/api/client";
import { formatDollars } from "@/lib/format";
import { useProject } from "@/lib/project";
import { Badge, EmptyState, LinkButton, Page, StatusBadge } from "@/ui";
import { WorkTable } from "../work/WorkTable";
import { OUTCOMES } from "./looks";

type Optimization = Schemas["Optimization"];

function result({ promotion, outcome }: Optimization) {
  if (promotion) return <StatusBadge status="promoted" label={`Promoted to v${promotion.to_version}`} />;
  return outcome ? (
    <Badge tone={OUTCOMES[outcome].tone}>{OUTCOMES[outcome].label}</Badge>
  ) : (
    <span className="muted">–</span>
  );
}

export default function OptimizationsPage() {
  const create = useProject().canRun && (
    <LinkButton variant="primary" icon={Plus} to="new">
      New optimization
    </LinkButton>
  );
  return (
    <Page title="Optimizations" layout="fill" actions={create}>
      <WorkTable<Optimization>
        noun="optimization"
        load={(params) => unwrap(api.GET("/api/optimizations", { params }))}
        columns={[
          {
            header: "Spent",
            minor: true,
            width: 100,
            align: "right",
            cell: ({ spent }) => (spent ? formatDollars(spent.cost) : "–"),
          },
          { header: "Outcome", minor: true, width: 170, cell: result },
        ]}
        empty={
          <EmptyState icon={TrendingUp} title="No optimizations yet" actions={create}>
            An optimization studies a workflow’s failures, tries changes to it, and tests the best on cases that it
            never saw. Nothing changes until you promote it.
          </EmptyState>
        }
      />
    </Page>
  );
}
