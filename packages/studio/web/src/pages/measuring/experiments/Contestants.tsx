import { Plus, X } from "lucide-react";
import { useId } from "react";
import { parse } from "yaml";
import type { Schemas } from "@/api/client";
import { Button, Field, IconButton, Input, Textarea } from "@/ui";
import { useAgents, useModels, useWorkflows } from "../choices";
import styles from "../measuring.module.css";
import { ModelInput, Tile, Tiles } from "../parts";
import type { Setup, SetupProps } from "../setup/Prepared";
import { VersionSelect, WorkflowSelect } from "../setup/Subject";

const MODES = {
  listed: ["Versions and models", "Another version, the draft, another workflow, or another model."],
  space: ["A search space", "Every combination of the values that you list."],
  single: ["One agent", "Does the team beat a single agent at the same cost?"],
} as const;

export interface Lineup {
  mode: keyof typeof MODES;
  listed: (Schemas["Contestant"] & { key: number })[];
  space: { key: number; path: string; values: string }[];
}

export const EMPTY_LINEUP: Lineup = { mode: "listed", listed: [{ key: 0 }], space: [{ key: 0, path: "", values: "" }] };

/** A line is a number, a boolean or inline data if it reads as one. A prompt with a colon in it stays text. */
function readValue(line: string): unknown {
  try {
    const value = parse(line, { logLevel: "error" });
    const isData =
      /^[[{"]/.test(line) || String(value) === line || (typeof value === "number" && /^[\d.-]+$/.test(line));
    return isData ? value : line;
  } catch {
    return line;
  }
}

export function requestOf({ mode, listed, space }: Lineup): Partial<Schemas["NewExperiment"]> {
  if (mode === "single") return { vs_single: true };
  if (mode === "listed") return { candidates: listed.map(({ key, ...contestant }) => contestant) };
  const lines = (text: string) => text.split("\n").flatMap((line) => line.trim() || []);
  return { space: Object.fromEntries(space.map(({ path, values }) => [path.trim(), lines(values).map(readValue)])) };
}

export function lineupProblem({ mode, listed, space }: Lineup, baseline: Setup): string | undefined {
  if (mode === "space" && new Set(space.map(({ path }) => path.trim())).size < space.length)
    return "List each setting once.";
  const isBaseline = ({ workflow = baseline.workflow, version, draft, model }: Schemas["Contestant"]) =>
    !model &&
    workflow === baseline.workflow &&
    version === baseline.version &&
    Boolean(draft) === Boolean(baseline.draft);
  const same = mode === "listed" ? listed.findIndex(isBaseline) : -1;
  if (same >= 0) return `Candidate ${same + 1} is the same as the baseline. Choose another version, workflow or model.`;
}

const patched = <T extends { key: number }>(rows: T[], key: number, changes: Partial<T>) =>
  rows.map((row) => (row.key === key ? { ...row, ...changes } : row));
const nextKey = (rows: { key: number }[]) => (rows.at(-1)?.key ?? 0) + 1;

type Props = SetupProps<Lineup> & { baseline: Setup };

export function Contestants(props: Props) {
  const { value, change } = props;
  return (
    <>
      <Tiles legend="Candidates">
        {Object.entries(MODES).map(([mode, [title, text]]) => (
          <Tile
            key={mode}
            name="mode"
            title={title}
            checked={mode === value.mode}
            onChange={() => change({ mode: mode as Lineup["mode"] })}
          >
            {text}
          </Tile>
        ))}
      </Tiles>
      {value.mode === "listed" && <Listed {...props} />}
      {value.mode === "space" && <Space {...props} />}
    </>
  );
}

function Listed({ value: { listed }, change, baseline }: Props) {
  const { forced } = useModels();
  return (
    <>
      {listed.map((row, index) => {
        const edit = (changes: Schemas["Contestant"]) => change({ listed: patched(listed, row.key, changes) });
        const fields = { value: { workflow: baseline.workflow, ...row }, change: edit };
        return (
          <fieldset key={row.key} className={styles.line} aria-label={`Candidate ${index + 1}`}>
            <WorkflowSelect {...fields} />
            <VersionSelect {...fields} />
            <Field label="Model">
              <ModelInput
                disabled={Boolean(forced)}
                placeholder={forced ? "Set by the server" : "Its own"}
                value={row.model ?? ""}
                onChange={({ target }) => edit({ model: target.value.trim() || undefined })}
              />
            </Field>
            <IconButton
              icon={X}
              label={`Remove candidate ${index + 1}`}
              disabled={listed.length === 1}
              onClick={() => change({ listed: listed.filter((each) => each !== row) })}
            />
          </fieldset>
        );
      })}
      <div>
        <Button size="sm" icon={Plus} onClick={() => change({ listed: [...listed, { key: nextKey(listed) }] })}>
          Add candidate
        </Button>
      </div>
    </>
  );
}

function Space({ value: { space }, change, baseline }: Props) {
  const id = useId();
  const workflow = useWorkflows().data?.find((each) => each.id === baseline.workflow);
  const agents = useAgents().data?.filter(({ name }) => workflow?.agents.includes(name)) ?? [];
  const paths = agents.flatMap(({ name }) =>
    ["prompt", "provider", "settings.temperature", "settings.max_tokens"].map((key) => `agents.${name}.${key}`),
  );
  return (
    <>
      <datalist id={id}>
        {paths.map((path) => (
          <option key={path} value={path} />
        ))}
      </datalist>
      {space.map((row, index) => (
        <fieldset key={row.key} className={styles.dimension} aria-label={`Setting ${index + 1}`}>
          <Field label="Path in the blueprint">
            <Input
              required
              list={id}
              className="mono"
              placeholder={paths[0]}
              value={row.path}
              onChange={({ target }) => change({ space: patched(space, row.key, { path: target.value }) })}
            />
          </Field>
          <Field label="Values to try">
            <Textarea
              required
              placeholder="One on each line"
              value={row.values}
              onChange={({ target }) => change({ space: patched(space, row.key, { values: target.value }) })}
            />
          </Field>
          <IconButton
            icon={X}
            label={`Remove setting ${index + 1}`}
            disabled={space.length === 1}
            onClick={() => change({ space: space.filter((each) => each !== row) })}
          />
        </fieldset>
      ))}
      <div>
        <Button
          size="sm"
          icon={Plus}
          onClick={() => change({ space: [...space, { key: nextKey(space), path: "", values: "" }] })}
        >
          Add setting
        </Button>
      </div>
    </>
  );
}
