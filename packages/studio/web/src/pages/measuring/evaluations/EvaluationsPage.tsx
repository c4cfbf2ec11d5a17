import { ListChecks, Plus } from "lucide-react";
import { useProject } from "@/lib/project";
import { EmptyState, LinkButton, Page } from "@/ui";
import { EvaluationTable } from "./EvaluationTable";

export default function EvaluationsPage() {
  const project = useProject();
  const create = project.canRun && (
    <LinkButton variant="primary" icon={Plus} to="new">
      New evaluation
    </LinkButton>
  );
  return (
    <Page title="Evaluations" layout="fill" actions={create}>
      <EvaluationTable
        empty={
          <EmptyState icon={ListChecks} title="No evaluations yet" actions={create}>
            An evaluation runs a workflow on every case of a dataset and scores the answers. Run one before and after a
            change to see what it broke.
          </EmptyState>
        }
      />
    </Page>
  );
}
