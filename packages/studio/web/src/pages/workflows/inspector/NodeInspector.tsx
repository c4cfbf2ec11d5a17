import { useBuilder } from "../builder/context";
import { ICONS } from "../canvas/icons";
import { asMapping, getIn, type Path, setIn } from "../model/data";
import type { Box } from "../model/diagram";
import { renameNode } from "../model/graph";
import { issuesAt } from "../model/issues";
import { Member, MemberSelect } from "./Member";
import { Fields, Head, NameField, Problems, Section } from "./parts";
import { Wiring } from "./Wiring";

const RARE = ["max_items", "retries", "timeout_seconds"];
const LOOKS = {
  input: {
    multiline: true,
    mono: true,
    placeholder: "The task, then what leads here",
    hint: "Text, with {{ input }} or {{ a node's name }} in it.",
  },

  over: {
    label: "For each",
    mono: true,
    placeholder: "Runs once",
    hint: "An expression for a list. The node reads each as item.",
  },
  approval: { label: "Wait for a person's approval first" },
};

function argumentsLook(parameters: unknown) {
  const names = Object.keys(asMapping(getIn(parameters, ["properties"])));
  const takes = names.length ? `, with ${names.join(", ")}` : "";
  return {
    placeholder: `{"${names[0] ?? "query"}": "{{ input }}"}`,
    hint: `JSON${takes}. Each text in it is a template.`,
  };
}

export function NodeInspector({ box, path }: { box: Box; path: Path }) {
  const { issues, offers, edit, editGraph } = useBuilder();
  const isTool = box.kind === "tool";
  const main = isTool ? ["tool", "arguments"] : [];
  const rest = [...(isTool ? [] : ["input"]), "over", "approval"];
  const kind = { agent: "Agent", tool: "Tool call", workflow: "Nested workflow" }[box.kind as string] ?? "Node";
  return (
    <>
      <Head icon={ICONS[box.kind]} title={box.title} kind={kind} removes={box.id} />
      <Problems path={path} shown={[...main, ...rest, ...RARE, "run", "next", "branches"]} />
      {isTool ? (
        <Section title="Tool">
          <Fields
            path={path}
            schema="NodeSpec"
            only={main}
            looks={{
              arguments: argumentsLook(offers.catalog.tools.find(({ name }) => name === box.member)?.parameters),
            }}
            choices={{ tool: offers.tools.map(({ name }) => name) }}
          />
        </Section>
      ) : (
        <Member box={box} />
      )}
      <Wiring source={box.id} />
      <Section title="Node">
        <NameField
          label="Node name"
          value={box.id}
          hint="Conditions and templates read its result under this name."
          rename={(to) =>
            editGraph((graph) => renameNode(graph, box.id, to), { quiet: true, renamed: [box.id, to], select: [to] })
          }
        />
        {!isTool && (
          <MemberSelect
            label="Runs"
            value={box.member}
            error={issuesAt(issues, [...path, "run"])[0]?.message}
            onChange={(name) => edit((data) => setIn(data, [...path, "run"], name === box.id ? undefined : name))}
          />
        )}
        <Fields path={path} schema="NodeSpec" only={rest} looks={LOOKS} />
        <Section title="Limits and retries" folded={!RARE.some((key) => issuesAt(issues, [...path, key]).length)}>
          <Fields path={path} schema="NodeSpec" only={RARE} />
        </Section>
      </Section>
    </>
  );
}
