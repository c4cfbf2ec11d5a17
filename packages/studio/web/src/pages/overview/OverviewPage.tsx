import { useQuery } from "@tanstack/react-query";
import { MessagesSquare, Workflow } from "lucide-react";
import { Link } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { useQuestionCount, useWorkflows } from "@/api/lists";
import { plural, sentenceCase } from "@/lib/format";
import { FILE_CHECK_MS, useProject } from "@/lib/project";
import { Badge, Card, Facts, Issues, LinkButton, Loaded, Notice, Page, StatusBadge, Table, VersionBadge } from "@/ui";
import { ProjectMenu } from "../projects/ProjectMenu";
import { RecentRuns, Usage, useRecentRuns } from "./Activity";
import styles from "./OverviewPage.module.css";
import { Welcome } from "./Welcome";

export default function OverviewPage() {
  const project = useProject();
  const workflows = useWorkflows(project.id);
  const runs = useRecentRuns();
  const waiting = useQuestionCount(project.id);
  const summary = useQuery({
    queryKey: ["summary", project.id],
    queryFn: () =>
      unwrap(api.GET("/api/projects/{project_id}/summary", { params: { path: { project_id: project.id } } })),
    refetchInterval: project.file ? FILE_CHECK_MS : false,
  });
  const fileIssues = summary.data?.file_issues ?? [];
  return (
    <Page
      title="Overview"
      description={project.description || summary.data?.description}
      actions={
        <>
          {project.canRun && Boolean(workflows.data?.length) && (
            <LinkButton variant="primary" icon={MessagesSquare} to={project.path("simulate")}>
              Try a workflow
            </LinkButton>
          )}
          <ProjectMenu project={project} />
        </>
      }
    >
      {fileIssues.length > 0 && (
        <>
          <Notice tone="danger">
            <code>{project.file}</code> has errors. Its last good version runs until you fix them.
          </Notice>
          <Issues issues={fileIssues} />
        </>
      )}
      {waiting && (
        <Notice tone="warning">
          <p>
            {waiting === "1" ? "A question waits" : `${waiting} questions wait`} for a person.{" "}
            <Link to={project.path("inbox")}>Open the inbox</Link>
          </p>
        </Notice>
      )}
      <Loaded query={workflows}>
        {(all) => (
          <Loaded query={runs}>
            {({ items }) =>
              all.length + items.length === 0 ? (
                <Welcome />
              ) : (
                <>
                  <Usage />
                  <div className={styles.columns}>
                    <div className="stack">
                      <RecentRuns runs={items} />
                      {all.length > 0 && <Issues issues={summary.data?.issues ?? []} />}
                    </div>
                    <div className="stack">
                      <Workflows workflows={all} />
                      {all.length > 0 && <Loaded query={summary}>{(found) => <Blueprint summary={found} />}</Loaded>}
                    </div>
                  </div>
                </>
              )
            }
          </Loaded>
        )}
      </Loaded>
    </Page>
  );
}

const MOST_WORKFLOWS = 6;

function Workflows({ workflows }: { workflows: Schemas["Workflow"][] }) {
  const project = useProject();
  return (
    <Card title="Workflows" flush actions={<Link to={project.path("workflows")}>All workflows</Link>}>
      <Table
        label="Workflows"
        rows={workflows.slice(0, MOST_WORKFLOWS)}
        rowKey={(workflow) => workflow.id}
        rowLink={(workflow) => project.path(`workflows/${workflow.id}`)}
        columns={[
          { header: "Name", cell: (workflow) => workflow.name },
          { header: "Pattern", cell: (workflow) => <span className="muted">{sentenceCase(workflow.pattern)}</span> },
          { header: "Version", width: 80, cell: (workflow) => <VersionBadge of={workflow} /> },
        ]}
        empty={
          <div className="card-body">
            <LinkButton icon={Workflow} to={project.path("workflows")}>
              Build a workflow
            </LinkButton>
          </div>
        }
      />
    </Card>
  );
}

function Blueprint({ summary }: { summary: Schemas["Summary"] }) {
  const project = useProject();
  const counts = {
    agent: summary.agents,
    tool: summary.tools,
    provider: summary.providers,
    guardrail: summary.guardrails,
    contract: summary.contracts,
  };
  return (
    <Card
      title="Blueprint"
      actions={
        summary.valid ? <StatusBadge status="ok" label="Valid" /> : <StatusBadge status="error" label="Has errors" />
      }
    >
      <Facts
        facts={{
          Name: summary.name,
          Version: summary.version,
          File: project.file && <code>{project.file}</code>,
          Owner: summary.owner,
          Tags: summary.tags.length > 0 && (
            <span className="row wrap">
              {summary.tags.map((tag) => (
                <Badge key={tag}>{tag}</Badge>
              ))}
            </span>
          ),
          Holds: Object.entries(counts)
            .filter(([, count]) => count)
            .map(([name, count]) => plural(count, name))
            .join(", "),
        }}
      />
    </Card>
  );
}
