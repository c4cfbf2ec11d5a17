import { useState } from "react";
import { api, unwrap } from "@/api/client";
import { useDatasets } from "@/api/lists";
import { useAction } from "@/api/queries";
import { useProject } from "@/lib/project";
import { Dialog, Field, Input, Select, Textarea } from "@/ui";
import type { Run } from "./run";

/** Turns a run into a test case. */
export function DatasetDialog({ run, onClose }: { run: Run; onClose: () => void }) {
  const query = { project: useProject().id };
  const datasets = useDatasets(query.project);
  const [chosen, choose] = useState<string>();
  const target = chosen ?? datasets.data?.[0]?.id ?? "";

  async function create(name: string) {
    const { id } = await unwrap(api.POST("/api/datasets", { params: { query }, body: { name } }));
    await datasets.refetch();
    choose(id); // if the case is refused, the next try must not make the dataset again
    return id;
  }
  const add = useAction(
    async (form: FormData) => {
      const path = { dataset_id: target || (await create(String(form.get("name")))) };
      const body = { run_id: run.id, expected: String(form.get("expected")).replaceAll("\r\n", "\n") || undefined };
      return unwrap(api.POST("/api/datasets/{dataset_id}/cases/from-run", { params: { path }, body }));
    },
    { inline: true, done: "Added to the dataset.", onSuccess: onClose },
  );
  return (
    <Dialog
      title="Add to a dataset"
      description="The run’s input becomes a case that evaluations can test."
      onClose={onClose}
      error={add.error ?? datasets.error}
      submit={{ label: "Add", onSubmit: add.mutate, busy: add.isPending, disabled: !datasets.data }}
    >
      <Field label="Dataset">
        <Select value={target} onChange={(event) => choose(event.target.value)}>
          {datasets.data?.map(({ id, name }) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
          <option value="">A new dataset…</option>
        </Select>
      </Field>
      {datasets.data && !target && (
        <Field label="Name">
          <Input name="name" required />
        </Field>
      )}
      <Field label="Expected answer" hint="Correct it if the run got it wrong.">
        <Textarea name="expected" rows={6} defaultValue={run.output ?? ""} />
      </Field>
    </Dialog>
  );
}
