import { Bot, Plus } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { api, unwrap } from "@/api/client";
import { useAgents } from "@/api/lists";
import { useAction } from "@/api/queries";
import { useProject } from "@/lib/project";
import { useFilters } from "@/lib/useFilters";
import { Button, EmptyState, Loaded, Page, SearchInput, VersionBadge, VirtualTable } from "@/ui";
import { NameDialog } from "./parts";

function Names({ names }: { names: string[] }) {
  return names.length ? <span title={names.join(", ")}>{names.join(", ")}</span> : <span className="muted">–</span>;
}

export default function AgentsPage() {
  const project = useProject();
  const agents = useAgents(project.id);
  const [{ q }, setFilters] = useFilters({ q: "" });
  const [creating, setCreating] = useState(false);
  const create = project.canEdit && (
    <Button variant="primary" icon={Plus} onClick={() => setCreating(true)}>
      New agent
    </Button>
  );
  return (
    <Page title="Agents" layout="fill" actions={create}>
      {Boolean(agents.data?.length) && (
        <SearchInput label="Search agents" value={q} onChange={(q) => setFilters({ q })} />
      )}
      <Loaded query={agents}>
        {(all) => (
          <VirtualTable
            label="Agents"
            rows={all.filter((agent) =>
              [agent.name, agent.prompt, agent.model, ...agent.tools].join(" ").toLowerCase().includes(q.toLowerCase()),
            )}
            rowKey={(agent) => agent.id}
            rowLink={(agent) => project.path(`agents/${agent.id}`)}
            columns={[
              { header: "Name", width: 130, cell: (agent) => agent.name },
              {
                header: "Prompt",
                minor: true,
                cell: (agent) => <span className="muted">{agent.prompt.slice(0, 300)}</span>,
              },
              {
                header: "Model",
                minor: true,
                width: 120,
                cell: (agent) => (
                  <code title={[agent.provider, agent.model].filter(Boolean).join(": ")}>
                    {agent.model.replace(/^[\w-]+:/, "") || "default"}
                  </code>
                ),
              },
              { header: "Tools", minor: true, width: 170, cell: (agent) => <Names names={agent.tools} /> },
              { header: "Guardrails", minor: true, width: 110, cell: (agent) => <Names names={agent.guardrails} /> },
              {
                header: "Used by",
                minor: true,
                width: 170,
                cell: (agent) => <Names names={agent.used_by.map(({ name }) => name)} />,
              },
              { header: "Version", width: 140, cell: (agent) => <VersionBadge of={agent} /> },
            ]}
            empty={
              all.length ? (
                <EmptyState icon={Bot} tone="neutral" title="No agent matches" />
              ) : (
                <EmptyState icon={Bot} title="No agents yet" actions={create}>
                  An agent is a prompt, a model and the tools that it may call. Several workflows can share one.
                </EmptyState>
              )
            }
          />
        )}
      </Loaded>
      {creating && <NewAgent onClose={() => setCreating(false)} />}
    </Page>
  );
}

function NewAgent({ onClose }: { onClose: () => void }) {
  const project = useProject();
  const navigate = useNavigate();
  const create = useAction(
    (name: string) => unwrap(api.POST("/api/agents", { params: { query: { project: project.id } }, body: { name } })),
    {
      inline: true,
      onSuccess: ({ id }) => navigate(project.path(`agents/${id}`)),
    },
  );
  return <NameDialog title="New agent" action="Create" save={create} onClose={onClose} />;
}
