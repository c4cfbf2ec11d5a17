import { useState } from "react";
import { useNavigate } from "react-router";
import type { Schemas } from "@/api/client";
import { usePlan } from "@/api/lists";
import { useAction, usePages } from "@/api/queries";
import { numberIn } from "@/lib/form";
import { formatDollars, formatNumber, plural } from "@/lib/format";
import { useProject } from "@/lib/project";
import { Dialog, Facts, Field, Input, Loaded, Notice, Select, Textarea } from "@/ui";
import { IssueList, isError } from "../builder/IssueList";
import { listVersions, startRun } from "../requests";

function range(least: number | null, most: number | null, format: (value: number) => string): string {
  if (least === null) return "Unknown";
  if (most === null) return `${format(least)} or more`;
  return format(least) === format(most) ? format(most) : `${format(least)} to ${format(most)}`;
}

function Verdict({ plan }: { plan: Schemas["Plan"] }) {
  const { valid, ready, issues, estimate, models, approvals } = plan;
  // An agent that has no model yet is listed as unpriced, under its own name.
  const price = estimate?.unpriced.length
    ? Object.keys(models).length > 0 && `Unknown: no price for ${estimate.unpriced.join(", ")}`
    : estimate && range(estimate.least_usd, estimate.most_usd, formatDollars);
  const facts = Object.entries({
    "Model calls": estimate && range(estimate.least_calls, estimate.most_calls, formatNumber),
    "Cost, if live": price,
    "Its own cap": estimate?.cap_usd != null && formatDollars(estimate.cap_usd),
    Models: [...new Set(Object.values(models))].join(", "),
    "Needs approval": approvals.join(", "),
  }).filter(([, value]) => value);
  return (
    <section className="stack tight" aria-label="Verdict">
      <Notice tone={ready ? "success" : valid ? "warning" : "danger"}>
        {ready && "It compiles, and is ready to run."}
        {!ready && valid && "It compiles, but can only run as a mock for now."}
        {!valid && `It does not compile: ${plural(issues.filter(isError).length, "error")}.`}
      </Notice>
      {issues.length > 0 && <IssueList issues={issues} />}
      {facts.length > 0 && <Facts facts={Object.fromEntries(facts)} />}
    </section>
  );
}

export function RunDialog({ workflow, onClose }: { workflow: Schemas["Workflow"]; onClose: () => void }) {
  const project = useProject();
  const navigate = useNavigate();
  const hasDraft = workflow.changed || workflow.version === null;
  const [version, setVersion] = useState(hasDraft ? "draft" : String(workflow.version));
  const [mode, setMode] = useState<string>();
  const which = version === "draft" ? { draft: true } : { version: Number(version) };
  const versions = usePages(["versions", workflow.id], (cursor) => listVersions(workflow.id, cursor));
  const plan = usePlan(workflow.id, which);
  const isLive = Boolean(plan.data?.ready) && mode !== "mock";
  const running = useAction(
    (form: FormData) =>
      startRun({
        workflow: workflow.id,
        input: String(form.get("input")),
        ...which,
        simulate: !isLive,
        budget: numberIn(form, "budget"),
      }),
    { inline: true, onSuccess: ({ id }) => navigate(project.path(`runs/${id}`)), refresh: [] },
  );
  const schema = plan.data?.input_schema;
  const keys = Object.keys((schema?.properties as object | undefined) ?? {});
  const numbers = versions.data ? versions.items.map(({ number }) => number) : [workflow.version ?? []].flat();
  return (
    <Dialog
      title={`Run ${workflow.name}`}
      onClose={onClose}
      error={running.error}
      submit={{
        label: isLive ? "Run live" : "Run mock",
        busy: running.isPending,
        disabled: !plan.data?.valid || plan.isPlaceholderData,
        onSubmit: running.mutate,
      }}
    >
      <Loaded query={plan}>{(data) => <Verdict plan={data} />}</Loaded>
      <Field label="Input" hint={keys.length > 0 && `Its contract asks for JSON with ${keys.join(", ")}.`}>
        <Textarea
          name="input"
          required
          placeholder="The task or message"
          onKeyDown={({ key, ctrlKey, metaKey, currentTarget: { form } }) =>
            key === "Enter" && (ctrlKey || metaKey) && form?.querySelector<HTMLElement>("[type=submit]")?.click()
          }
        />
      </Field>
      <div className="grid" style={{ gridTemplateColumns: "repeat(3, 1fr)", gap: 10 }}>
        <Field label="Version">
          <Select value={version} onChange={(event) => setVersion(event.target.value)}>
            {hasDraft && <option value="draft">Draft</option>}
            {numbers.map((number) => (
              <option key={number} value={number}>
                v{number}
                {number === workflow.version && " (current)"}
              </option>
            ))}
          </Select>
        </Field>
        <Field label="Mode">
          <Select value={isLive ? "live" : "mock"} onChange={(event) => setMode(event.target.value)}>
            <option value="live" disabled={!plan.data?.ready}>
              Live
            </option>
            <option value="mock">Mock</option>
          </Select>
        </Field>
        <Field label="Budget, in $">
          <Input name="budget" type="number" min={0.000001} step="any" placeholder="None" disabled={!isLive} />
        </Field>
      </div>
      <p className="muted small">
        {isLive
          ? "Live calls real models and tools."
          : "A mock uses stand-ins for models and tools, and costs nothing."}
      </p>
    </Dialog>
  );
}
