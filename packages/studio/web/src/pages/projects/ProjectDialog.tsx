import { api, type Schemas, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { textIn } from "@/lib/form";
import { Dialog, Field, Input, Textarea } from "@/ui";
import { useOpenProject } from "./actions";

/** Makes a project, or changes the one that is given. */
export function ProjectDialog({ project, onClose }: { project?: Schemas["Project"]; onClose: () => void }) {
  const open = useOpenProject();
  const save = useAction(
    (form: FormData) => {
      const body = { name: textIn(form, "name") ?? "", description: textIn(form, "description") ?? "" };
      return unwrap(
        project
          ? api.PATCH("/api/projects/{project_id}", { params: { path: { project_id: project.id } }, body })
          : api.POST("/api/projects", { body }),
      );
    },
    { inline: true, onSuccess: project ? onClose : open },
  );
  return (
    <Dialog
      title={project ? "Edit the project" : "New project"}
      onClose={onClose}
      error={save.error}
      submit={{ label: project ? "Save" : "Create", busy: save.isPending, onSubmit: save.mutate }}
    >
      <Field label="Name">
        <Input name="name" defaultValue={project?.name} required maxLength={100} />
      </Field>
      <Field label="Description">
        <Textarea name="description" defaultValue={project?.description} maxLength={2000} />
      </Field>
    </Dialog>
  );
}
