import { useState } from "react";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { textIn } from "@/lib/form";
import { Checkbox, Dialog, Facts, Field, Input, Textarea, toast } from "@/ui";
import styles from "../measuring.module.css";
import { Passage, SplitSelect } from "../parts";
import { SPLITS } from "../values";

export type Case = Schemas["DatasetCase"];

function parsed(label: string, text: string) {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(`${label} is not valid JSON.`);
  }
}

/** Edits `existing`, or adds a case. */
export function CaseDialog({
  dataset_id,
  existing,
  onClose,
}: {
  dataset_id: string;
  existing?: Case;
  onClose: () => void;
}) {
  const wasJson = existing?.expected != null && typeof existing.expected !== "string";
  const [isJson, setJson] = useState(wasJson);
  // Not from FormData, which would rewrite the line ends of a text that nobody touched.
  const [input, setInput] = useState(existing?.input ?? "");
  const [expected, setExpected] = useState(
    wasJson ? JSON.stringify(existing.expected, null, 2) : String(existing?.expected ?? ""),
  );
  const metadata = existing && Object.keys(existing.metadata).length ? JSON.stringify(existing.metadata, null, 2) : "";

  async function store(form: FormData) {
    const body: Schemas["NewCase"] = {
      input,
      expected: expected && isJson ? parsed("The expected answer", expected) : expected || null,
      key: textIn(form, "key"),
      split: textIn(form, "split") as Case["split"],
      metadata: parsed("The metadata", textIn(form, "metadata") ?? "{}"),
    };
    if (existing) {
      const path = { dataset_id, case_id: existing.id };
      return unwrap(api.PUT("/api/datasets/{dataset_id}/cases/{case_id}", { params: { path }, body }));
    }
    const params = { path: { dataset_id } };
    const { replaced } = await unwrap(
      api.POST("/api/datasets/{dataset_id}/cases", { params, body: { cases: [body] } }),
    );
    if (replaced) toast("It replaced the case that had the same key or input.");
  }
  const save = useAction(store, { inline: true, onSuccess: onClose });
  return (
    <Dialog
      wide
      title={existing ? "Edit the case" : "Add a case"}
      onClose={onClose}
      error={save.error}
      submit={{ label: existing ? "Save" : "Add", onSubmit: save.mutate, busy: save.isPending }}
    >
      <Field label="Input">
        <Textarea required rows={5} value={input} onChange={({ target }) => setInput(target.value)} />
      </Field>
      <div className="stack tight">
        <Field label="Expected answer">
          <Textarea
            className={isJson ? "mono" : undefined}
            placeholder="Leave it empty if no one answer is right"
            value={expected}
            onChange={({ target }) => setExpected(target.value)}
          />
        </Field>
        <Checkbox
          label="Read it as JSON, such as a list or a number"
          checked={isJson}
          onChange={() => setJson(!isJson)}
        />
      </div>
      <div className={styles.fields}>
        <Field label="Key" hint="Names the case across versions.">
          <Input name="key" maxLength={200} placeholder="Made from the input" defaultValue={existing?.key} />
        </Field>
        <Field label="Split" hint="What an optimization uses it for.">
          <SplitSelect name="split" none="Automatic" defaultValue={existing?.split ?? ""} />
        </Field>
      </div>
      <details className={styles.disclosure} open={Boolean(metadata)}>
        <summary>Metadata</summary>
        <Textarea
          name="metadata"
          aria-label="Metadata"
          className="mono"
          placeholder='{"topic": "billing"}'
          defaultValue={metadata}
        />
      </details>
    </Dialog>
  );
}

export function CaseView({ shown, onClose }: { shown: Case; onClose: () => void }) {
  return (
    <Dialog wide title="Case" onClose={onClose}>
      <Facts facts={{ Key: <code>{shown.key}</code>, Split: shown.split ? SPLITS[shown.split] : "Automatic" }} />
      <Passage title="Input" value={shown.input} />
      <Passage title="Expected answer" value={shown.expected} />
      {Object.keys(shown.metadata).length > 0 && <Passage title="Metadata" value={shown.metadata} />}
    </Dialog>
  );
}
