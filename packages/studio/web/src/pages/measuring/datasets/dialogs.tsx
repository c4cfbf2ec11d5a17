import { useState } from "react";
import { useNavigate } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { textIn } from "@/lib/form";
import { plural } from "@/lib/format";
import { useProject } from "@/lib/project";
import { Checkbox, Dialog, Field, Input, toast } from "@/ui";
import styles from "../measuring.module.css";
import { BundleTiles } from "./BundleTiles";
import { FileImport, useFileImport } from "./FileImport";

type Closes = { onClose: () => void };
type OfDataset = Closes & { dataset: Schemas["Dataset"] };

const naming = (form: FormData) => ({
  name: textIn(form, "name") ?? "",
  description: textIn(form, "description") ?? "",
});

function NameFields({ name, description }: { name?: string; description?: string }) {
  return (
    <div className={styles.fields}>
      <Field label="Name">
        <Input name="name" required maxLength={100} defaultValue={name} />
      </Field>
      <Field label="Description">
        <Input name="description" maxLength={2000} placeholder="Optional" defaultValue={description} />
      </Field>
    </div>
  );
}

export function NewDatasetDialog({ onClose }: Closes) {
  const project = useProject();
  const navigate = useNavigate();
  const upload = useFileImport();
  const params = { query: { project: project.id } };
  const create = useAction(
    (form: FormData) => unwrap(api.POST("/api/datasets", { params, body: { ...naming(form), file: upload.file } })),
    { inline: true, onSuccess: ({ id }) => navigate(project.path(`datasets/${id}`)) },
  );
  const disabled = upload.file && !upload.isReady;
  return (
    <Dialog
      wide
      title="New dataset"
      onClose={onClose}
      error={create.error}
      submit={{ label: "Create", onSubmit: create.mutate, busy: create.isPending, disabled }}
    >
      <NameFields name={upload.file?.name.replace(/\.\w+$/, "")} />
      <FileImport label="File of cases (optional)" state={upload} />
    </Dialog>
  );
}

export function RenameDatasetDialog({ dataset, onClose }: OfDataset) {
  const params = { path: { dataset_id: dataset.id } };
  const save = useAction(
    (form: FormData) => unwrap(api.PATCH("/api/datasets/{dataset_id}", { params, body: naming(form) })),
    { inline: true, onSuccess: onClose },
  );
  return (
    <Dialog
      title="Rename the dataset"
      onClose={onClose}
      error={save.error}
      submit={{ label: "Save", onSubmit: save.mutate, busy: save.isPending }}
    >
      <NameFields {...dataset} />
    </Dialog>
  );
}

export function ImportDialog({ dataset, onClose }: OfDataset) {
  const upload = useFileImport();
  const params = { path: { dataset_id: dataset.id } };
  const add = useAction(
    (body: Schemas["DatasetImport"]) => unwrap(api.POST("/api/datasets/{dataset_id}/import", { params, body })),
    {
      inline: true,
      onSuccess({ added, replaced }) {
        toast(`Added ${plural(added, "case")}${replaced ? ` and replaced ${replaced}` : ""}.`);
        onClose();
      },
    },
  );
  const onSubmit = (form: FormData) => upload.file && add.mutate({ file: upload.file, replace: form.has("replace") });
  return (
    <Dialog
      wide
      title="Import cases"
      description="A case whose key is already here replaces that one. Published versions do not change."
      onClose={onClose}
      error={add.error}
      submit={{ label: "Import", onSubmit, busy: add.isPending, disabled: !upload.isReady }}
    >
      <FileImport label="File of cases" state={upload} />
      {dataset.cases > 0 && (
        <Checkbox name="replace" label={`First remove the ${plural(dataset.cases, "case")} in the working set`} />
      )}
    </Dialog>
  );
}

export function BundleDialog({ onClose }: Closes) {
  const project = useProject();
  const navigate = useNavigate();
  const [bundle_id, choose] = useState("");
  const params = { path: { bundle_id }, query: { project: project.id } };
  const install = useAction(() => unwrap(api.POST("/api/v1/harness/bundles/{bundle_id}/install", { params })), {
    inline: true,
    onSuccess: ({ dataset }) => navigate(project.path(`datasets/${dataset.id}`)),
  });
  return (
    <Dialog
      wide
      title="Add a built-in bundle"
      description="A bundle is a dataset, with the evaluators that score it."
      onClose={onClose}
      error={install.error}
      submit={{
        label: "Add to project",
        onSubmit: () => install.mutate(),
        busy: install.isPending,
        disabled: !bundle_id,
      }}
    >
      <BundleTiles value={bundle_id} onChange={choose} />
    </Dialog>
  );
}
