import { Plus } from "lucide-react";
import { useState } from "react";
import { createPortal } from "react-dom";
import { Link } from "react-router";
import { usePlan, useWorkflowVersions } from "@/api/lists";
import { plural } from "@/lib/format";
import { useProject } from "@/lib/project";
import { Button, Field, Notice, Select } from "@/ui";
import { NotReady } from "../../workflows/NotReady";
import { useBundles, useDatasets, useDatasetVersions, useEvaluators, useWorkflows } from "../choices";
import { BundleTiles } from "../datasets/BundleTiles";
import { describeConfig } from "../evaluators/describe";
import { EvaluatorDialog } from "../evaluators/EvaluatorDialog";
import styles from "../measuring.module.css";
import { Chips, Tile, Tiles } from "../parts";
import { toggled } from "../values";
import type { Setup, SetupProps } from "./Prepared";

type Version = Pick<Setup, "workflow" | "version" | "draft">;

export function WorkflowSelect({ value, change }: SetupProps<Version>) {
  const workflows = useWorkflows().data ?? [];
  const choose = (id: string) =>
    change({ workflow: id, version: undefined, draft: workflows.find((each) => each.id === id)?.version === null });
  return (
    <Field label="Workflow">
      <Select required value={value.workflow ?? ""} onChange={({ target }) => choose(target.value)}>
        {!value.workflow && <option value="">Choose…</option>}
        {workflows.map(({ id, name }) => (
          <option key={id} value={id}>
            {name}
          </option>
        ))}
      </Select>
    </Field>
  );
}

export function VersionSelect({ value, change }: SetupProps<Version>) {
  const versions = useWorkflowVersions(value.workflow).data ?? [];
  const current = versions.find((each) => each.current);
  const chosen = value.draft ? "draft" : value.version && value.version !== current?.number ? value.version : "";
  return (
    <Field label="Version">
      <Select
        disabled={!value.workflow}
        value={chosen}
        onChange={({ target }) =>
          change({ draft: target.value === "draft", version: Number(target.value) || undefined })
        }
      >
        {(current || !value.draft) && <option value="">Current{current && ` (v${current.number})`}</option>}
        <option value="draft">Draft, as it is now</option>
        {versions.map(
          ({ number, note, current }) =>
            !current && (
              <option key={number} value={number}>
                v{number}
                {note && `: ${note.slice(0, 50)}`}
              </option>
            ),
        )}
      </Select>
    </Field>
  );
}

export function WorkflowFields({ value, change }: SetupProps) {
  const plan = usePlan(value.workflow ?? "", value).data;
  return (
    <>
      <div className={styles.fields}>
        <WorkflowSelect value={value} change={change} />
        <VersionSelect value={value} change={change} />
      </div>
      {value.simulate ? (
        <Notice>Stand-ins will answer, so the scores will say nothing about quality.</Notice>
      ) : (
        <NotReady plan={plan} onSimulate={() => change({ simulate: true })}>
          Try it with stand-ins
        </NotReady>
      )}
    </>
  );
}

/** What keeps these cases from being run, which the browser's own checks cannot say. */
export function casesProblem({ bundle, dataset, evaluators }: Setup): string | undefined {
  if (bundle != null) return;
  if (!dataset) return "Choose a dataset or a bundle.";
  if (!evaluators?.length) return "Choose at least one evaluator.";
}

/** A dataset with evaluators, or a built-in bundle. */
export function CaseFields({ value, change }: SetupProps) {
  const isBundle = value.bundle != null;
  const choose = (source: string) =>
    source === "bundle"
      ? change({ bundle: "", dataset: undefined, dataset_version: undefined, evaluators: [] })
      : change({ bundle: undefined });
  return (
    <>
      <Chips
        label="Source of the cases"
        value={isBundle ? "bundle" : "dataset"}
        onChange={choose}
        options={[
          { id: "dataset", label: "A dataset" },
          { id: "bundle", label: "A built-in bundle" },
        ]}
      />
      {isBundle ? (
        <BundleTiles value={value.bundle} onChange={(bundle) => change({ bundle })} />
      ) : (
        <>
          <DatasetFields value={value} change={change} />
          <EvaluatorFields value={value} change={change} />
        </>
      )}
    </>
  );
}

function DatasetFields({ value, change }: SetupProps) {
  const project = useProject();
  const datasets = useDatasets().data ?? [];
  const versions = useDatasetVersions(value.dataset ?? "").data ?? [];
  const chosen = datasets.find(({ id }) => id === value.dataset);
  if (datasets.length === 0)
    return (
      <Notice>
        <p>
          This project has no dataset. <Link to={project.path("datasets")}>Make one</Link>, or use a built-in bundle.
        </p>
      </Notice>
    );
  return (
    <div className={styles.fields}>
      <Field label="Dataset">
        <Select
          required
          value={value.dataset ?? ""}
          onChange={({ target }) => change({ dataset: target.value, dataset_version: undefined })}
        >
          {!chosen && <option value="">Choose…</option>}
          {datasets.map(({ id, name }) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </Select>
      </Field>
      <Field label="Dataset version">
        <Select
          disabled={!chosen}
          value={value.dataset_version ?? ""}
          onChange={({ target }) => change({ dataset_version: Number(target.value) || undefined })}
        >
          <option value="">Working set{chosen && ` (${plural(chosen.cases, "case")})`}</option>
          {versions.map(({ number, cases }) => (
            <option key={number} value={number}>
              v{number} ({plural(cases, "case")})
            </option>
          ))}
        </Select>
      </Field>
    </div>
  );
}

function EvaluatorFields({ value, change }: SetupProps) {
  const evaluators = useEvaluators().data ?? [];
  const [creating, setCreating] = useState(false);
  const toggle = (id: string) => change({ evaluators: toggled(value.evaluators, id) });
  return (
    <div className="stack tight">
      <Tiles legend="Evaluators">
        {evaluators.map(({ id, name, description, config }) => (
          <Tile
            key={id}
            type="checkbox"
            title={name}
            checked={value.evaluators?.includes(id) ?? false}
            onChange={() => toggle(id)}
          >
            {(description || describeConfig(config)).slice(0, 90)}
          </Tile>
        ))}
      </Tiles>
      <div className="row wrap">
        <Button size="sm" icon={Plus} onClick={() => setCreating(true)}>
          New evaluator
        </Button>
        <span className="muted small">A case must pass all that you choose.</span>
      </div>
      {/* Outside the page's form, since forms cannot nest. */}
      {creating &&
        createPortal(
          <EvaluatorDialog onClose={() => setCreating(false)} onSaved={({ id }) => toggle(id)} />,
          document.body,
        )}
    </div>
  );
}

/** The choices by name, for a review step. */
export function useSubjectFacts(setup: Setup) {
  const named = (items: { id: string; name: string }[] | undefined, id: unknown) =>
    items?.find((each) => each.id === id)?.name;
  const [workflows, datasets, evaluators, bundles] = [
    useWorkflows().data,
    useDatasets().data,
    useEvaluators().data,
    useBundles().data,
  ];
  const version = setup.draft ? "draft" : setup.version ? `version ${setup.version}` : "current version";
  return {
    Baseline: `${named(workflows, setup.workflow)}, ${version}`,
    Dataset:
      setup.dataset &&
      `${named(datasets, setup.dataset)}, ${setup.dataset_version ? `version ${setup.dataset_version}` : "working set"}`,
    Bundle: named(bundles, setup.bundle),
    Evaluators: setup.evaluators?.map((id) => named(evaluators, id)).join(", "),
  };
}
