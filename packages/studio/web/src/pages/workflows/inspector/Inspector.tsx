import { BoxSelect, Trash2, Workflow } from "lucide-react";
import { plural } from "@/lib/format";
import { Facts, IconButton } from "@/ui";
import type { JsonSchema } from "@/ui/SchemaForm";
import { useBuilder } from "../builder/context";
import { ICONS } from "../canvas/icons";
import { asText, getIn, has } from "../model/data";
import { END, patternTitle, START } from "../model/diagram";
import { issuesAt } from "../model/issues";
import { graphPath } from "../model/pieces";
import styles from "./inspector.module.css";
import { NodeInspector } from "./NodeInspector";
import { Fields, Head, Problems, Section } from "./parts";
import { SlotInspector } from "./SlotInspector";
import { WireInspector, Wiring } from "./Wiring";

const SWITCH = { type: "boolean", default: false };
const SWITCHES: JsonSchema = { properties: { human_in_the_loop: SWITCH } };
const KEYS = {
  "Tab, Enter": "Go to a node or wire, and select it",
  A: "Add from the library, after it",
  C: "Connect it",
  E: "Edit it here",
  "Arrow keys": "Move it",
  Delete: "Remove it",
  Escape: "Back to the canvas",
  "Ctrl or ⌘ Z": "Undo; with Shift, redo",
};

function Output() {
  const { workflow } = useBuilder();
  const output = {
    multiline: true,
    mono: true,
    placeholder: "The last node's result",
    hint: "Text, with {{ a node's name }} in it.",
  };
  return <Fields path={graphPath(workflow)} schema="GraphSpec" only={["output"]} looks={{ output }} />;
}

function WorkflowInspector() {
  const { workflow, data, diagram, offers, issues, locked } = useBuilder();
  const path = ["workflows", workflow];
  const name = asText(getIn(data, [...path, "pattern"]));
  const pattern = offers.catalog.patterns.find((each) => each.name === name);
  const config = [...path, "config"];
  const routes = diagram.boxes.filter((box) => box.role === "route" && box.path).map((box) => String(box.path?.at(-1)));
  return (
    <>
      <Head icon={Workflow} title={workflow} kind={patternTitle(name)} />
      <Problems path={path} shown={["graph", "agents", "config", "guardrails", "recovery"]} />
      <Section>
        {pattern?.description && <p className="muted">{pattern.description}</p>}
        {diagram.free && <Output />}
        {diagram.free && (
          <Fields path={graphPath(workflow)} schema="GraphSpec" only={["max_steps", "max_concurrency"]} />
        )}
        {!diagram.free && pattern && (
          <Fields
            optional
            path={config}
            schema={pattern.config_schema}
            omit={["human_in_the_loop", "checkpoint", "prompts"]}
            looks={{ default_route: { placeholder: "None" } }}
            choices={{ default_route: routes }}
          />
        )}
      </Section>
      <Section title="Safeguards">
        {name !== "human_in_the_loop" && (
          <Fields
            optional
            path={config}
            schema={SWITCHES}
            looks={{ human_in_the_loop: { label: "A person reviews the result" } }}
          />
        )}
        <Fields
          path={path}
          schema="WorkflowSpec"
          only={["guardrails", "recovery"]}
          choices={{ guardrails: offers.guardrails, fallback_provider: offers.providers }}
        />
      </Section>
      {has(pattern?.config_schema.properties, "prompts") && (
        <Section title="The pattern's own prompts" folded={!issuesAt(issues, [...config, "prompts"]).length}>
          <Fields
            optional
            path={config}
            schema={pattern?.config_schema ?? {}}
            only={["prompts"]}
            looks={{ prompts: { hint: "Templates by name, in place of the built-in ones." } }}
          />
        </Section>
      )}
      <Section title="Contract" folded={!issuesAt(issues, ["contracts", workflow]).length}>
        <Fields
          optional
          path={["contracts", workflow]}
          schema="ContractSpec"
          only={["input", "output", "sla"]}
          looks={{
            input: { placeholder: "A JSON Schema" },
            output: { placeholder: "A JSON Schema" },
            sla: { label: "Cost, time and quality" },
          }}
        />
      </Section>
      {!locked && (
        <Section title="Keyboard" folded>
          <Facts facts={KEYS} />
        </Section>
      )}
    </>
  );
}

function Chosen({ selection }: { selection: string[] }) {
  const { diagram, remove } = useBuilder();
  const box = diagram.boxes.find(({ id }) => id === selection[0]);
  const wire = diagram.wires.find(({ id }) => id === selection[0]);
  if (selection.length > 1) {
    return (
      <Head icon={BoxSelect} title={plural(selection.length, "part")} kind="Selected">
        <IconButton icon={Trash2} label="Remove" onClick={() => remove(selection)} />
      </Head>
    );
  }
  if (!diagram.free) return box?.path || box?.place ? <SlotInspector box={box} /> : <WorkflowInspector />;
  if (wire) return <WireInspector wire={wire} />;
  if (box?.path) return <NodeInspector box={box} path={box.path} />;
  if (!box) return <WorkflowInspector />;
  return (
    <>
      <Head icon={ICONS[box.kind]} title={box.title} kind={box.id === END ? "The result" : "Gets the task"} />
      {box.id === START ? (
        <Wiring source={START} />
      ) : (
        <Section>
          <Output />
        </Section>
      )}
    </>
  );
}

/** `subject` changes when the user chooses something else, so that no half-typed text carries over. */
export function Inspector({ selection, subject }: { selection: string[]; subject: number }) {
  return (
    <section key={subject} className={styles.inspector} aria-label="Inspector" tabIndex={0}>
      <Chosen selection={selection} />
    </section>
  );
}
