import { type ReactNode, useState } from "react";
import { usePlan } from "@/api/lists";
import { Button, Checkbox, Input, Select } from "@/ui";
import styles from "../measuring.module.css";
import { NumberField } from "../parts";
import { asText, toggled } from "../values";
import type { Ceilings } from "../work/work";
import type { SetupProps } from "./Prepared";

const ALL_TOOLS = "*";

export function CeilingFields({ value, onChange }: { value: Ceilings; onChange: (value: Ceilings) => void }) {
  const field = (name: keyof Ceilings) => ({
    placeholder: "No ceiling",
    value: value[name],
    onChange: (most?: number) => onChange({ ...value, [name]: most }),
  });
  return (
    <div className={styles.fields}>
      <NumberField label="Most dollars" min={0.000001} step="any" {...field("cost")} />
      <NumberField label="Most runs" {...field("runs")} />
      <NumberField label="Most tokens" {...field("tokens")} />
      <NumberField label="Most seconds" step="any" {...field("seconds")} />
    </div>
  );
}

function ToolFields({ value, change }: SetupProps) {
  const { allow_tools: allowed = [], tool_results: results = {} } = value;
  const used = usePlan(value.workflow ?? "", value).data?.tools ?? [];
  const [added, setAdded] = useState([...allowed, ...Object.keys(results)]);
  const [typed, setTyped] = useState("");
  const tools = [...new Set([...used, ...added])].filter((name) => name !== ALL_TOOLS);
  const allowsAll = allowed.includes(ALL_TOOLS);

  function treat(tool: string, how: string) {
    const { [tool]: _, ...others } = results;
    change({
      allow_tools: [...allowed.filter((name) => name !== tool), ...(how === "run" ? [tool] : [])],
      tool_results: how === "fixed" ? { ...others, [tool]: "" } : others,
    });
  }
  function add() {
    if (typed.trim()) setAdded([...added, typed.trim()]);
    setTyped("");
  }
  return (
    <section className="stack tight">
      <h3>Tools</h3>
      <p className="muted">
        Unless it is marked read-only, a tool runs only if you allow it, since it would act once for every case.
      </p>
      {tools.map((tool) => {
        const how = Object.hasOwn(results, tool) ? "fixed" : allowsAll || allowed.includes(tool) ? "run" : "skip";
        return (
          <div key={tool} className={styles.tool}>
            <code className="truncate">{tool}</code>
            <Select
              aria-label={`When ${tool} is called`}
              value={how}
              onChange={({ target }) => treat(tool, target.value)}
            >
              {!allowsAll && <option value="skip">Skip, unless read-only</option>}
              <option value="fixed">Give a fixed result</option>
              <option value="run">Run it for real</option>
            </Select>
            {how === "fixed" && (
              <Input
                aria-label={`Result of ${tool}`}
                placeholder="What the tool answers"
                value={asText(results[tool])}
                onChange={({ target }) => change({ tool_results: { ...results, [tool]: target.value } })}
              />
            )}
          </div>
        );
      })}
      <div className="toolbar">
        <Checkbox
          label="Run every tool for real"
          checked={allowsAll}
          onChange={() => change({ allow_tools: toggled(allowed, ALL_TOOLS) })}
        />
        <Input
          className="push"
          aria-label="Another tool’s name"
          placeholder="Another tool’s name"
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
          onKeyDown={(event) => {
            if (event.key !== "Enter") return;
            event.preventDefault();
            add();
          }}
        />
        <Button disabled={!typed.trim()} onClick={add}>
          Add tool
        </Button>
      </div>
    </section>
  );
}

/** Tools, ceilings, and the settings that few people change. `children` join the last. */
export function LimitFields({ value, change, children }: SetupProps & { children?: ReactNode }) {
  return (
    <>
      <ToolFields value={value} change={change} />
      <section className="stack tight">
        <h3>Ceilings</h3>
        <p className="muted">It stops at the first that it reaches, keeps its results, and can be resumed.</p>
        <CeilingFields value={value.ceilings ?? {}} onChange={(ceilings) => change({ ceilings })} />
      </section>
      <details className={styles.disclosure} open={value.simulate || undefined}>
        <summary>More settings</summary>
        <div className="stack">
          <div className={styles.fields}>
            <NumberField
              label="Runs of each case"
              placeholder="1"
              value={value.repeats}
              onChange={(repeats) => change({ repeats })}
            />
            <NumberField
              label="Cases at a time"
              placeholder="8"
              value={value.concurrency}
              onChange={(concurrency) => change({ concurrency })}
            />
            <NumberField
              label="Seconds for one case"
              placeholder="600"
              step="any"
              value={value.timeout}
              onChange={(timeout) => change({ timeout })}
            />
          </div>
          {children}
          <Checkbox
            label="Simulate: stand-ins answer for models and tools, at no cost"
            checked={value.simulate ?? false}
            onChange={({ target }) => change({ simulate: target.checked })}
          />
        </div>
      </details>
    </>
  );
}
