import { ExternalLink } from "lucide-react";
import { useProject } from "@/lib/project";
import { Field, LinkButton, Notice, Select } from "@/ui";
import { useBuilder } from "../builder/context";
import type { Box } from "../model/diagram";
import { issuesAt } from "../model/issues";
import { anchorsAt } from "../model/source";
import { Fields, NameField, Problems, Section } from "./parts";

const MAIN = ["prompt", "provider", "tools"];
const MORE = ["description", "guardrails", "output", "max_turns", "settings"];

interface MemberSelectProps {
  label: string;
  value?: string;
  error?: string;
  onChange: (name: string) => void;
}

export function MemberSelect({ label, value = "", error, onChange }: MemberSelectProps) {
  const { offers, locked } = useBuilder();
  const groups = Object.entries({ Agents: offers.agents, Workflows: offers.workflows });
  const isOffered = groups.some(([, members]) => members.some(({ name }) => name === value));
  return (
    <Field label={label} error={error}>
      <Select value={value} disabled={locked} onChange={(event) => event.target.value && onChange(event.target.value)}>
        {!isOffered && <option value={value}>{value || "Choose…"}</option>}
        {groups.map(([heading, members]) => (
          <optgroup key={heading} label={heading}>
            {members.map(({ name }) => (
              <option key={name}>{name}</option>
            ))}
          </optgroup>
        ))}
      </Select>
    </Field>
  );
}

/** The definition of the agent or workflow that a box runs. */
export function Member({ box }: { box: Box }) {
  const { offers, source, issues, workflow, renameAgent } = useBuilder();
  const project = useProject();
  const name = box.member ?? "";
  if (box.kind === "workflow") {
    const id = offers.listed.find((each) => each.name === name)?.id;
    return (
      <Section title="Nested workflow">
        <Problems path={["workflows", name]} />
        {id && (
          <LinkButton icon={ExternalLink} to={project.path(`workflows/${id}`)}>
            Open {name}
          </LinkButton>
        )}
      </Section>
    );
  }
  if (box.kind !== "agent") return null;

  const path = ["agents", name];
  const others = offers.listed
    .filter((each) => each.name !== workflow && each.agents.includes(name))
    .map((each) => each.name);
  const { default_model, forced_model } = offers.catalog;
  const anchors = anchorsAt(source, path).map((anchor) => `&${anchor}`);
  const hasHidden = MORE.some((key) => issuesAt(issues, [...path, key]).length);
  const choices = {
    provider: offers.providers,
    tools: offers.tools.map((tool) => tool.name),
    guardrails: offers.guardrails,
  };
  return (
    <Section title="Agent">
      <Problems path={path} shown={[...MAIN, ...MORE]} />
      <NameField
        label="Agent name"
        value={name}
        hint={others.length ? `Changes to this agent also reach the drafts of ${others.join(", ")}.` : undefined}
        rename={(to) => renameAgent(name, to)}
      />
      <Fields
        path={path}
        schema="AgentSpec"
        only={MAIN}
        choices={choices}
        looks={{
          prompt: { multiline: true },
          provider: {
            placeholder: default_model ? `Default (${default_model})` : "Default",
            hint: forced_model ? "This server runs every agent on its default model." : undefined,
          },
          tools: { placeholder: "The server offers no tools." },
        }}
      />
      <Section title="Output, guardrails and settings" folded={!hasHidden}>
        {anchors.length > 0 && <Notice>What is written at {anchors.join(" and ")} also applies to its aliases.</Notice>}
        <Fields
          path={path}
          schema="AgentSpec"
          only={MORE}
          choices={choices}
          looks={{
            description: { hint: "What a classifier or an orchestrator is told about it." },
            output: { placeholder: '{"type": "object", "properties": {…}}', hint: "A JSON Schema for its answer." },
          }}
        />
      </Section>
    </Section>
  );
}
