import { Plus, Ruler, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { useProject } from "@/lib/project";
import { useFilters } from "@/lib/useFilters";
import { Badge, Button, confirm, EmptyState, IconButton, Loaded, Page, Time, VirtualTable } from "@/ui";
import { useEvaluators, useKinds } from "../choices";
import { describeConfig } from "./describe";
import { EvaluatorDialog } from "./EvaluatorDialog";

export default function EvaluatorsPage() {
  const project = useProject();
  const evaluators = useEvaluators();
  const kinds = useKinds().data;
  const [creating, setCreating] = useState(false);
  const [{ evaluator }, setFilters] = useFilters({ evaluator: "" });
  const opened = evaluators.data?.find(({ id }) => id === evaluator);
  const create = project.canRun && (
    <Button variant="primary" icon={Plus} onClick={() => setCreating(true)}>
      New evaluator
    </Button>
  );
  return (
    <Page title="Evaluators" layout="fill" actions={create}>
      <Loaded query={evaluators}>
        {(rows) => (
          <VirtualTable
            label="Evaluators"
            rows={rows}
            rowKey={(row) => row.id}
            onRowClick={(row) => setFilters({ evaluator: row.id })}
            columns={[
              { header: "Name", width: 240, cell: (row) => row.name },
              {
                header: "Kind",
                minor: true,
                width: 180,
                cell: (row) => <Badge>{kinds?.find(({ kind }) => kind === row.kind)?.title ?? row.kind}</Badge>,
              },
              {
                header: "Settings",
                minor: true,
                cell: (row) => <span className="muted">{describeConfig(row.config)}</span>,
              },
              { header: "Revision", minor: true, width: 90, align: "right", cell: (row) => row.revision },
              { header: "Updated", minor: true, width: 130, cell: (row) => <Time value={row.updated} /> },
              {
                header: "Actions",
                hideHeader: true,
                width: 52,
                cell: (row) => project.canRun && <Remove evaluator={row} />,
              },
            ]}
            empty={
              <EmptyState icon={Ruler} title="No evaluators yet" actions={create}>
                An evaluator decides whether an answer passes: by matching it, by checking its JSON or the tools it
                used, or by asking a model.
              </EmptyState>
            }
          />
        )}
      </Loaded>
      {creating && <EvaluatorDialog onClose={() => setCreating(false)} />}
      {opened && <EvaluatorDialog key={opened.id} existing={opened} onClose={() => setFilters({ evaluator: "" })} />}
    </Page>
  );
}

function Remove({ evaluator }: { evaluator: Schemas["Evaluator"] }) {
  const params = { path: { evaluator_id: evaluator.id } };
  const remove = useAction(() => unwrap(api.DELETE("/api/evaluators/{evaluator_id}", { params })), {
    refresh: [["evaluators"]],
  });
  const label = `Delete ${evaluator.name}`;
  const question = { title: `${label}?`, message: "All its revisions are erased.", action: "Delete", danger: true };
  return (
    <IconButton
      icon={Trash2}
      size="sm"
      label={label}
      onClick={async () => (await confirm(question)) && remove.mutate()}
    />
  );
}
