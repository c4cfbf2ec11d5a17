import { useState } from "react";
import { ApiError, api, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { textIn } from "@/lib/form";
import { Checkbox, Dialog, Field, Input, Issues } from "@/ui";
import { useOpenProject } from "./actions";
import { BlueprintInput } from "./BlueprintInput";

/** Imports into the project with the id `into`, or else into a new one. */
export function ImportDialog({ into, onClose }: { into?: string; onClose: () => void }) {
  const open = useOpenProject();
  const [yaml, setYaml] = useState("");
  const load = useAction(
    (form: FormData) =>
      unwrap(
        api.POST("/api/blueprints/import", {
          params: { query: { project: into } },
          body: { yaml, name: textIn(form, "name"), replace: form.has("replace") },
        }),
      ),
    { inline: true, done: "Blueprint imported", onSuccess: ({ project }) => (into ? onClose() : open(project)) },
  );
  const issues = load.error instanceof ApiError ? load.error.issues : [];
  return (
    <Dialog
      wide
      title="Import a blueprint"
      description="It may use only the tools, models and secrets that this server offers."
      onClose={onClose}
      error={issues.length ? null : load.error}
      submit={{ label: "Import", busy: load.isPending, onSubmit: load.mutate }}
    >
      <BlueprintInput label="Blueprint" value={yaml} onChange={setYaml} />
      {issues.length > 0 && (
        <div role="alert">
          <Issues issues={issues} />
        </div>
      )}
      {into ? (
        <Checkbox name="replace" label="Replace drafts that have the same names" />
      ) : (
        <Field label="Project name">
          <Input name="name" maxLength={100} placeholder="The blueprint's own" />
        </Field>
      )}
    </Dialog>
  );
}
