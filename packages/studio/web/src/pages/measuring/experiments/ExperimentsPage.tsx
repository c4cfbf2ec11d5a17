import { FlaskConical, Plus, Trophy } from "lucide-react";
import { api, type Schemas, unwrap } from "@/api/client";
import { useProject } from "@/lib/project";
import { Badge, EmptyState, LinkButton, Page, StatusBadge } from "@/ui";
import { WorkTable } from "../work/WorkTable";

type Experiment = Schemas["Experiment"];

function result({ promotion, winner, status }: Experiment) {
  if (promotion) return <StatusBadge status="promoted" label={`Promoted to v${promotion.to_version}`} />;
  if (winner)
    return (
      <Badge tone="success" icon={Trophy}>
        {winner}
      </Badge>
    );
  return <span className="muted">{status === "completed" ? "No winner" : "–"}</span>;
}

export default function ExperimentsPage() {
  const create = useProject().canRun && (
    <LinkButton variant="primary" icon={Plus} to="new">
      New experiment
    </LinkButton>
  );
  return (
    <Page title="Experiments" layout="fill" actions={create}>
      <WorkTable<Experiment>
        noun="experiment"
        load={(params) => unwrap(api.GET("/api/v1/harness/experiments", { params }))}
        columns={[
          {
            header: "Candidates",
            minor: true,
            width: 100,
            align: "right",
            cell: (row) => row.candidates.length || "–",
          },
          { header: "Result", minor: true, width: 220, cell: result },
        ]}
        empty={
          <EmptyState icon={FlaskConical} title="No experiments yet" actions={create}>
            An experiment runs your own candidates against a baseline on the same cases: other versions, models or
            settings. It names a winner only if the evidence holds.
          </EmptyState>
        }
      />
    </Page>
  );
}
