import { Link } from "react-router";
import type { Schemas } from "@/api/client";
import { useAction } from "@/api/queries";
import { plural } from "@/lib/format";
import { useProject } from "@/lib/project";
import { Dialog, Field, Notice, Textarea, toast } from "@/ui";
import type { Editor } from "../builder/editor";
import { IssueList, isError } from "../builder/IssueList";
import { publish } from "../requests";

interface PublishDialogProps {
  workflow: Schemas["Workflow"];
  editor: Editor;
  onClose: () => void;
}

export function PublishDialog({ workflow, editor, onClose }: PublishDialogProps) {
  const project = useProject();
  const { draft, status } = editor.useState();
  const errors = draft.issues.filter(isError).length;
  const publishing = useAction((note: string) => publish(workflow.id, { note, revision: draft.revision }), {
    inline: true,
    async onSuccess(version) {
      await editor.refresh();
      toast(`Published version ${version.number}.`);
      onClose();
    },
  });
  return (
    <Dialog
      title={`Publish ${workflow.name}`}
      description={
        <p>
          New runs use the new version, with its agents as they are now.{" "}
          {workflow.version !== null && (
            <Link to={project.path(`diff?workflow=${workflow.id}&from=${workflow.version}&to=draft`)}>
              See what changed since v{workflow.version}.
            </Link>
          )}
        </p>
      }
      onClose={onClose}
      error={publishing.error}
      submit={{
        label: "Publish",
        busy: publishing.isPending,
        disabled: errors > 0 || status !== "saved",
        onSubmit: (form) => publishing.mutate(String(form.get("note"))),
      }}
    >
      {status !== "saved" && <Notice tone="danger">The draft is not saved yet.</Notice>}
      {errors > 0 && <Notice tone="danger">Fix {plural(errors, "error")} first.</Notice>}
      {draft.issues.length > 0 && <IssueList issues={draft.issues} />}
      {!errors && (
        <Field label="Note" hint="What changed, for the history.">
          <Textarea name="note" rows={2} maxLength={500} autoFocus />
        </Field>
      )}
    </Dialog>
  );
}
