import { useQuery } from "@tanstack/react-query";
import { CircleCheck, ShieldCheck, TriangleAlert, Workflow } from "lucide-react";
import { Link } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { useWorkflows } from "@/api/lists";
import { formatPercent } from "@/lib/format";
import { useProject } from "@/lib/project";
import {
  Badge,
  Card,
  EmptyState,
  Issues,
  LinkButton,
  Loaded,
  Page,
  Stat,
  Stats,
  Table,
  type Tone,
  VersionBadge,
} from "@/ui";
import styles from "./GovernancePage.module.css";

const APPROVALS: Record<Schemas["ToolPolicy"]["approval"], [Tone, string]> = {
  yes: ["success", "Always"],
  some: ["info", "For some calls"],
  no: ["neutral", "Never"],
  unknown: ["warning", "Unknown"],
};

export default function GovernancePage() {
  const project = useProject();
  const report = useQuery({
    queryKey: ["governance", project.id],
    queryFn: () =>
      unwrap(api.GET("/api/projects/{project_id}/governance", { params: { path: { project_id: project.id } } })),
  });
  return (
    <Page title="Governance">
      <Loaded query={report}>
        {({ score, passed, total, workflows, issues }) =>
          workflows.length + issues.length === 0 ? (
            <EmptyState
              icon={ShieldCheck}
              title="Nothing to check yet"
              actions={
                <LinkButton variant="primary" icon={Workflow} to={project.path("workflows")}>
                  Build a workflow
                </LinkButton>
              }
            >
              This page shows the guardrails, cost caps and approvals that each workflow runs under, and those that it
              lacks.
            </EmptyState>
          ) : (
            <>
              <Stats>
                <Stat label="Safeguards in force" value={formatPercent(score)} hint={`${passed} of ${total} checks`} />
                <Stat
                  label="Workflows with every safeguard"
                  value={workflows.filter(({ checks }) => checks.every((check) => check.passed)).length}
                  hint={`of ${workflows.length}`}
                />
                <Stat
                  label="Problems"
                  value={issues.length}
                  hint="found by validation"
                  tone={issues.some(({ severity }) => severity === "error") ? "danger" : undefined}
                />
              </Stats>
              {issues.length > 0 && (
                <Card title="Problems" flush>
                  <Issues issues={issues} />
                </Card>
              )}
              {workflows.map((workflow) => (
                <Safeguards key={workflow.name} workflow={workflow} />
              ))}
            </>
          )
        }
      </Loaded>
    </Page>
  );
}

function Safeguards({ workflow }: { workflow: Schemas["WorkflowGovernance"] }) {
  const project = useProject();
  const id = useWorkflows(project.id).data?.find(({ name }) => name === workflow.name)?.id;
  return (
    <Card
      flush
      title={
        <span className="row">
          {workflow.name} <VersionBadge of={{ version: workflow.version }} />
        </span>
      }
      actions={id && <Link to={project.path(`workflows/${id}`)}>Open the workflow</Link>}
    >
      <ul className={styles.checks}>
        {workflow.checks.map(({ name, title, passed, detail }) => (
          <li key={name} data-tone={passed ? "success" : "warning"}>
            {passed ? (
              <CircleCheck role="img" aria-label="In force" />
            ) : (
              <TriangleAlert role="img" aria-label="Missing" />
            )}
            <div>
              <strong>{title}</strong>
              <p className="muted">{detail}</p>
            </div>
          </li>
        ))}
      </ul>
      {workflow.tools.length > 0 && (
        <div className={styles.tools}>
          <Table
            label={`Tools of ${workflow.name}`}
            rows={workflow.tools}
            rowKey={(tool) => tool.name}
            columns={[
              { header: "Tool", cell: (tool) => <code>{tool.name}</code> },
              { header: "Kind", cell: (tool) => tool.kind },
              {
                header: "Waits for approval",
                cell: (tool) => <Badge tone={APPROVALS[tool.approval][0]}>{APPROVALS[tool.approval][1]}</Badge>,
              },
              { header: "Safe to repeat", cell: (tool) => (tool.idempotent ? "Yes" : "Not declared") },
            ]}
          />
        </div>
      )}
    </Card>
  );
}
