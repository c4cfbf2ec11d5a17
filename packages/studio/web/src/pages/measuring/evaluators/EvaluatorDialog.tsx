import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { api, type Schemas, unwrap } from "@/api/client";
import { allPages, useAction } from "@/api/queries";
import { textIn } from "@/lib/form";
import { useProject } from "@/lib/project";
import { Dialog, Field, Input, Loaded, StatusBadge, Table, Tabs, Time } from "@/ui";
import { SchemaForm } from "@/ui/SchemaForm";
import { useKinds } from "../choices";
import styles from "../measuring.module.css";
import { Issues, ModelInput, Tile, Tiles } from "../parts";
import { describeConfig } from "./describe";

type Evaluator = Schemas["Evaluator"];
type Settings = Required<Schemas["EvaluatorConfig"]>;

/** The server's verdict on the settings, once typing pauses. */
function useCheck(settings: Settings) {
  const { id: project, canRun } = useProject();
  const [body, setBody] = useState(settings);
  useEffect(() => {
    const timer = setTimeout(() => setBody(settings), 300);
    return () => clearTimeout(timer);
  }, [settings]);
  const check = useQuery({
    queryKey: ["evaluator check", project, body],
    queryFn: ({ signal }) =>
      unwrap(api.POST("/api/evaluators/validate", { params: { query: { project } }, body, signal })),
    placeholderData: keepPreviousData,
    enabled: canRun,
  });
  return body.kind === settings.kind && !check.isPlaceholderData ? check.data : undefined;
}

interface Props {
  existing?: Evaluator;
  onClose: () => void;
  onSaved?: (evaluator: Evaluator) => void;
}

export function EvaluatorDialog({ existing, onClose, onSaved }: Props) {
  const project = useProject();
  const kinds = useKinds();
  const [tab, setTab] = useState("settings");
  const [settings, setSettings] = useState<Settings>({
    kind: existing?.kind ?? "exact_match",
    config: existing?.config ?? {},
  });
  const kind = kinds.data?.find((each) => each.kind === settings.kind);
  const [name, setName] = useState(existing?.name);
  const check = useCheck(settings);
  const save = useAction(
    (form: FormData) => {
      const body = {
        name: textIn(form, "name") ?? "",
        description: textIn(form, "description") ?? "",
        config: settings.config,
      };
      return existing
        ? unwrap(api.PATCH("/api/evaluators/{evaluator_id}", { params: { path: { evaluator_id: existing.id } }, body }))
        : unwrap(
            api.POST("/api/evaluators", {
              params: { query: { project: project.id } },
              body: { ...body, kind: settings.kind },
            }),
          );
    },
    {
      inline: true,
      onSuccess(saved) {
        onSaved?.(saved);
        onClose();
      },
    },
  );

  const issues = (check?.issues ?? []).map((issue) => ({ ...issue, path: issue.path.replace(/^config\.?/, "") }));
  const fields = Object.keys(kind?.config_schema.properties ?? {});
  const configure = (config: Settings["config"]) => setSettings({ ...settings, config });
  const form = (
    <fieldset className="stack" disabled={!project.canRun}>
      <div className={styles.fields}>
        <Field label="Name">
          <Input
            name="name"
            required
            maxLength={100}
            value={name ?? kind?.title ?? ""}
            onChange={({ target }) => setName(target.value)}
          />
        </Field>
        <Field label="Description">
          <Input name="description" maxLength={2000} placeholder="Optional" defaultValue={existing?.description} />
        </Field>
      </div>
      {fields.includes("model") && (
        <Field
          label="Model"
          hint="A provider of the project, or a model that the server allows."
          error={Boolean(settings.config.model) && issues.find(({ path }) => path === "model")?.message}
        >
          <ModelInput
            required
            value={String(settings.config.model ?? "")}
            onChange={({ target }) => configure({ ...settings.config, model: target.value })}
          />
        </Field>
      )}
      {kind && (
        <SchemaForm
          key={kind.kind}
          schema={kind.config_schema}
          omit={["model"]}
          value={settings.config}
          onChange={configure}
          issues={issues}
          looks={{ rubric: { multiline: true } }}
        />
      )}
      <Issues issues={issues.filter(({ path }) => !fields.includes(path.split(/[.[]/)[0] ?? ""))} />
    </fieldset>
  );
  const label = existing ? "Save" : "Create";
  return (
    <Dialog
      wide
      title={existing?.name ?? "New evaluator"}
      description={existing && kind && `${kind.title}. ${kind.description}`}
      onClose={onClose}
      error={save.error}
      submit={
        project.canRun
          ? { label, onSubmit: save.mutate, busy: save.isPending, disabled: check?.valid === false }
          : undefined
      }
      footer={
        project.canRun && (
          <span className="grow" role="status">
            {check && (
              <StatusBadge
                status={check.valid ? "ok" : "warning"}
                label={check.valid ? "Settings are valid" : "Not valid yet"}
              />
            )}
          </span>
        )
      }
    >
      {existing ? (
        <Tabs
          label="Evaluator"
          value={tab}
          onChange={setTab}
          tabs={[
            { id: "settings", label: "Settings" },
            { id: "revisions", label: "Revisions", count: existing.revision },
          ]}
        >
          <div hidden={tab !== "settings"}>{form}</div>
          {tab === "revisions" && <Revisions evaluator_id={existing.id} />}
        </Tabs>
      ) : (
        <Loaded query={kinds}>
          {(all) => (
            <>
              <Tiles legend="Kind">
                {all.map(({ kind, title, description }) => (
                  <Tile
                    key={kind}
                    name="kind"
                    title={title}
                    checked={kind === settings.kind}
                    onChange={() => setSettings({ kind, config: {} })}
                  >
                    {description}
                  </Tile>
                ))}
              </Tiles>
              {form}
            </>
          )}
        </Loaded>
      )}
    </Dialog>
  );
}

function Revisions({ evaluator_id }: { evaluator_id: string }) {
  const revisions = useQuery({
    queryKey: ["evaluator", evaluator_id, "revisions"],
    queryFn: () =>
      allPages((cursor) =>
        unwrap(
          api.GET("/api/evaluators/{evaluator_id}/revisions", {
            params: { path: { evaluator_id }, query: { cursor } },
          }),
        ),
      ),
  });
  return (
    <Loaded query={revisions}>
      {(rows) => (
        <>
          <p className="muted">
            Changed settings make a new revision. An evaluation keeps the one that it started with.
          </p>
          <Table
            label="Revisions"
            rows={rows}
            rowKey={(row) => row.id}
            columns={[
              { header: "Revision", width: 90, cell: (row) => row.number },
              { header: "Settings", cell: (row) => <span className="prewrap">{describeConfig(row.config)}</span> },
              { header: "By", cell: (row) => row.created_by },
              { header: "Saved", width: 110, cell: (row) => <Time value={row.created} /> },
            ]}
          />
        </>
      )}
    </Loaded>
  );
}
