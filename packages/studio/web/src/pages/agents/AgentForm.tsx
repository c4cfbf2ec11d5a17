import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAgents, useCatalog } from "@/api/lists";
import { useProject } from "@/lib/project";
import { Card, Facts, Field, Issues, Loaded, Textarea, Time } from "@/ui";
import { type JsonSchema, SchemaForm } from "@/ui/SchemaForm";
import { useProviders } from "../providers/Models";
import styles from "./AgentForm.module.css";

type Definition = Schemas["AgentDraft"]["definition"];

const LOOKS = {
  description: { hint: "Tells agents that hand out work what this one is for." },
  provider: { hint: "Providers are defined in a workflow's YAML. Default is the server's own model." },
  output: { label: "Output schema", hint: "A JSON Schema that its answers must fit." },
  settings: { label: "Model settings" },
};

/** The names that the server offers, and those that the project's agents already use. */
function useChoices(project: string) {
  const catalog = useCatalog(project).data;
  const agents = useAgents(project).data ?? [];
  const names = (kind: "tools" | "guardrails") => [
    ...new Set([...(catalog?.[kind] ?? []).map(({ name }) => name), ...agents.flatMap((agent) => agent[kind])]),
  ];
  return {
    provider: useProviders().data?.bindings.map(({ name }) => name) ?? [],
    tools: names("tools"),
    guardrails: names("guardrails"),
  };
}

interface AgentFormProps {
  agent: Schemas["Agent"];
  definition: Definition;
  issues: Schemas["Issue"][];
  onChange: (definition: Definition) => void;
}

export function AgentForm({ agent, definition, issues, onChange }: AgentFormProps) {
  const project = useProject();
  const choices = useChoices(project.id);
  const schema = useQuery({
    queryKey: ["blueprint schema"],
    queryFn: async () => (await unwrap(api.GET("/api/blueprints/schema"))) as JsonSchema,
    staleTime: "static",
  });
  const workflows = agent.used_by.map(({ id, name }) => (
    <Link key={id} to={project.path(`workflows/${id}`)}>
      {name}
    </Link>
  ));
  return (
    <div className={styles.columns}>
      <div className="stack">
        <Field label="Prompt">
          <Textarea
            className={styles.prompt}
            readOnly={!project.canEdit}
            value={String(definition.prompt ?? "")}
            onChange={(event) => onChange({ ...definition, prompt: event.target.value })}
          />
        </Field>
        <Issues issues={issues} />
        <Facts
          facts={{
            Model: <code>{agent.model || "default"}</code>,
            "Used by": workflows.length ? <span className="row wrap">{workflows}</span> : "No workflow yet",
            Updated: <Time value={agent.updated} />,
          }}
        />
      </div>
      <Card title="Settings">
        <Loaded query={schema}>
          {(root) => (
            <SchemaForm
              root={root}
              schema={{ $ref: "#/$defs/AgentSpec" }}
              omit={["prompt"]}
              looks={LOOKS}
              choices={choices}
              value={definition}
              disabled={!project.canEdit}
              onChange={(next) => onChange(next)}
            />
          )}
        </Loaded>
      </Card>
    </div>
  );
}
