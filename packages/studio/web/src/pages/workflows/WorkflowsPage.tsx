import { FileUp, Plus, SearchX, Workflow } from "lucide-react";
import { lazy, Suspense } from "react";
import { useWorkflows } from "@/api/lists";
import { useProject } from "@/lib/project";
import { useFilters } from "@/lib/useFilters";
import { Button, EmptyState, Loaded, Notice, Page, SearchInput, Time, VersionBadge, VirtualTable } from "@/ui";
import { ImportDialog } from "../projects/ImportDialog";
import { patternTitle } from "./model/diagram";
import { WorkflowMenu } from "./WorkflowActions";

const NewDialog = lazy(() => import("./dialogs/NewDialog"));

export default function WorkflowsPage() {
  const project = useProject();
  const workflows = useWorkflows(project.id);
  const [{ q, dialog }, setFilters] = useFilters({ q: "", dialog: "" });
  const close = () => setFilters({ dialog: "" });
  const actions = project.canEdit && (
    <>
      <Button icon={FileUp} onClick={() => setFilters({ dialog: "import" })}>
        Import
      </Button>
      <Button icon={Plus} variant="primary" onClick={() => setFilters({ dialog: "new" })}>
        New workflow
      </Button>
    </>
  );
  return (
    <Page title="Workflows" layout="fill" actions={Boolean(workflows.data?.length) && actions}>
      {project.file && (
        <Notice tone="neutral">These workflows mirror a file. Open one to look at it, run it or duplicate it.</Notice>
      )}
      <Loaded query={workflows}>
        {(all) =>
          all.length ? (
            <>
              <SearchInput label="Search workflows" value={q} onChange={(text) => setFilters({ q: text })} />
              <VirtualTable
                label="Workflows"
                rows={all.filter((row) =>
                  [row.name, row.pattern, ...row.agents].join(" ").toLowerCase().includes(q.toLowerCase()),
                )}
                rowKey={(row) => row.id}
                rowLink={(row) => project.path(`workflows/${row.id}`)}
                empty={<EmptyState icon={SearchX} tone="neutral" title="No workflow matches" />}
                columns={[
                  { header: "Name", cell: (row) => row.name },
                  { header: "Pattern", minor: true, width: 180, cell: (row) => patternTitle(row.pattern) },
                  {
                    header: "Agents",
                    minor: true,
                    cell: (row) => <span className="muted">{row.agents.join(", ")}</span>,
                  },
                  { header: "Version", width: 160, cell: (row) => <VersionBadge of={row} /> },
                  { header: "Updated", minor: true, width: 120, cell: (row) => <Time value={row.updated} /> },
                  { header: "Actions", hideHeader: true, width: 52, cell: (row) => <WorkflowMenu workflow={row} /> },
                ]}
              />
            </>
          ) : (
            <EmptyState icon={Workflow} title="No workflows yet" actions={actions}>
              A workflow says how agents work together. Start from a pattern, wire your own graph, or import a
              blueprint.
            </EmptyState>
          )
        }
      </Loaded>
      {project.canEdit && dialog === "import" && <ImportDialog into={project.id} onClose={close} />}
      <Suspense>{project.canEdit && dialog === "new" && <NewDialog onClose={close} />}</Suspense>
    </Page>
  );
}
