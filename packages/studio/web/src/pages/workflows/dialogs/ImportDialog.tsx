import { useState } from "react";
import { useNavigate } from "react-router";
import { ApiError } from "@/api/client";
import { useAction } from "@/api/queries";
import { plural } from "@/lib/format";
import { useProject } from "@/lib/project";
import { Checkbox, Dialog, Field, Input, Textarea, toast } from "@/ui";
import { importBlueprint } from "../requests";

export function ImportDialog({ onClose }: { onClose: () => void }) {
  const project = useProject();
  const navigate = useNavigate();
  const [yaml, setYaml] = useState("");
  const importing = useAction((replace: boolean) => importBlueprint(project.id, { yaml, replace }), {
    inline: true,
    onSuccess({ workflows }) {
      toast(`Imported ${plural(workflows.length, "workflow")}.`);
      return workflows.length === 1
        ? navigate(project.path(`workflows/${workflows[0]?.id}`), { replace: true })
        : onClose();
    },
  });
  const [hasClashed, setHasClashed] = useState(false);
  if (!hasClashed && importing.error instanceof ApiError && importing.error.status === 409) setHasClashed(true);
  return (
    <Dialog
      wide
      title="Import a blueprint"
      description="Its workflows and agents join this project."
      onClose={onClose}
      error={importing.error}
      submit={{ label: "Import", busy: importing.isPending, onSubmit: (form) => importing.mutate(form.has("replace")) }}
    >
      <Field label="File">
        <Input
          type="file"
          accept=".yaml,.yml,.json"
          onChange={async (event) => setYaml((await event.target.files?.[0]?.text()) ?? yaml)}
        />
      </Field>
      <Field label="Or its text">
        <Textarea
          required
          className="mono"
          rows={12}
          spellCheck={false}
          value={yaml}
          onChange={(event) => setYaml(event.target.value)}
        />
      </Field>
      {hasClashed && <Checkbox name="replace" label="Replace the drafts that have the same names" />}
    </Dialog>
  );
}
