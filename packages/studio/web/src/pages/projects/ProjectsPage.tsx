import { FileCode, FileUp, FolderOpen, Plus } from "lucide-react";
import { useState } from "react";
import { sentenceCase } from "@/lib/format";
import { projectPath, useProjects } from "@/lib/project";
import { useFilters } from "@/lib/useFilters";
import { Badge, Button, EmptyState, Loaded, Page, SearchInput, Time, VirtualTable } from "@/ui";
import { ExampleButton } from "./actions";
import { ImportDialog } from "./ImportDialog";
import { ProjectDialog } from "./ProjectDialog";
import { ProjectMenu } from "./ProjectMenu";

export default function ProjectsPage() {
  const [{ q }, setFilters] = useFilters({ q: "" });
  const [dialog, setDialog] = useState<"new" | "import">();
  const close = () => setDialog(undefined);
  return (
    <Page
      title="Projects"
      layout="fill"
      actions={
        <>
          <Button icon={FileUp} onClick={() => setDialog("import")}>
            Import YAML
          </Button>
          <Button variant="primary" icon={Plus} onClick={() => setDialog("new")}>
            New project
          </Button>
        </>
      }
    >
      <div className="toolbar">
        <SearchInput label="Search projects" value={q} onChange={(q) => setFilters({ q })} />
        <ExampleButton variant="ghost" className="push" />
      </div>
      <Loaded query={useProjects()}>
        {(projects) => (
          <VirtualTable
            label="Projects"
            rows={projects.filter(({ name, description }) =>
              `${name} ${description}`.toLowerCase().includes(q.toLowerCase()),
            )}
            rowKey={(project) => project.id}
            rowLink={(project) => projectPath(project.id)}
            columns={[
              { header: "Name", width: 200, cell: (project) => project.name },
              {
                header: "Description",
                minor: true,
                cell: (project) => <span className="muted">{project.description}</span>,
              },
              {
                header: "Source",
                minor: true,
                width: 190,
                cell: (project) => (project.file ? <Badge icon={FileCode}>{project.file}</Badge> : "Studio"),
              },
              { header: "Your role", width: 100, cell: (project) => sentenceCase(project.role) },
              { header: "Created", minor: true, width: 130, cell: (project) => <Time value={project.created} /> },
              { header: "Actions", hideHeader: true, width: 56, cell: (project) => <ProjectMenu project={project} /> },
            ]}
            empty={
              q ? (
                <EmptyState icon={FolderOpen} tone="neutral" title="No project matches" />
              ) : (
                <EmptyState
                  icon={FolderOpen}
                  title="You are in no project yet"
                  actions={
                    <Button icon={Plus} onClick={() => setDialog("new")}>
                      Create a project
                    </Button>
                  }
                >
                  A project holds agents, workflows, their runs and their results. Make one, or ask an owner to add you
                  to theirs.
                </EmptyState>
              )
            }
          />
        )}
      </Loaded>
      {dialog === "new" && <ProjectDialog onClose={close} />}
      {dialog === "import" && <ImportDialog onClose={close} />}
    </Page>
  );
}
