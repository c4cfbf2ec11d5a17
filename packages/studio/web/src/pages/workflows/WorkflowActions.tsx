import { Copy, Download, ListChecks, MessagesSquare, Pencil, Play, Trash2 } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import type { Schemas } from "@/api/client";
import { queryClient, useAction } from "@/api/queries";
import { download } from "@/lib/download";
import { projectPath, useProject } from "@/lib/project";
import { Button, confirm, Dialog, Menu } from "@/ui";
import type { Editor } from "./builder/editor";
import { NameInput } from "./dialogs/NameInput";
import { RunDialog } from "./dialogs/RunDialog";
import * as requests from "./requests";

type Workflow = Schemas["Workflow"];

/** Copies a served file's project, and opens the same workflow there. */
export function DuplicateToEdit({ workflow }: { workflow: Workflow }) {
  const navigate = useNavigate();
  const duplicate = useAction(() => requests.duplicateProject(workflow), {
    async onSuccess(copy) {
      await queryClient.invalidateQueries({ queryKey: ["projects"] });
      await navigate(projectPath(copy.project_id, `workflows/${copy.id}`));
    },
    refresh: [],
  });
  return (
    <Button size="sm" icon={Copy} busy={duplicate.isPending} onClick={() => duplicate.mutate()}>
      Duplicate to edit
    </Button>
  );
}

/** With an `editor`, the workflow is open, and its draft is saved before each action. */
export function WorkflowMenu({ workflow, editor }: { workflow: Workflow; editor?: Editor }) {
  const project = useProject();
  const navigate = useNavigate();
  const [dialog, setDialog] = useState<"rename" | "run">();
  const close = () => setDialog(undefined);
  const { id, name } = workflow;

  async function saved<T>(request: () => Promise<T>): Promise<T> {
    if (editor && !(await editor.flush())) throw new Error("The draft has changes that are not saved yet.");
    return request();
  }
  const exporting = useAction(() => saved(() => requests.exportWorkflow(id)), {
    onSuccess: (file) => download(file.filename, file.yaml),
    refresh: [],
  });
  const duplicating = useAction(() => saved(() => requests.duplicateWorkflow(id)), {
    done: `Duplicated ${name}.`,
    onSuccess: (copy) => editor && navigate(project.path(`workflows/${copy.id}`)),
  });
  const renaming = useAction((to: string) => saved(() => requests.renameWorkflow(id, to)), {
    inline: true,
    async onSuccess(renamed) {
      await editor?.refresh();
      queryClient.setQueryData(["workflow", id], renamed);
      close();
    },
  });
  const deleting = useAction(() => saved(() => requests.deleteWorkflow(id)), {
    done: `Deleted ${name}.`,
    onSuccess: () => editor && navigate(project.path("workflows")),
    refresh: [["workflows"]],
  });
  async function remove() {
    const message = "Its draft and its versions are deleted for good. Its agents stay in the project.";
    if (await confirm({ title: `Delete ${name}?`, message, action: "Delete", danger: true })) deleting.mutate();
  }

  const go = (page: string) => () => navigate(project.path(`${page}?workflow=${id}`));
  return (
    <>
      <Menu
        label={`Actions for ${name}`}
        items={[
          project.canRun && !editor && { label: "Run", icon: Play, onSelect: () => setDialog("run") },
          project.canRun && { label: "Chat with it", icon: MessagesSquare, onSelect: go("simulate") },
          project.canRun && { label: "Evaluate", icon: ListChecks, onSelect: go("evaluations/new") },
          { label: "Export YAML", icon: Download, divided: project.canRun, onSelect: () => exporting.mutate() },
          project.canEdit && { label: "Duplicate", icon: Copy, onSelect: () => duplicating.mutate() },
          project.canEdit && { label: "Rename", icon: Pencil, onSelect: () => setDialog("rename") },
          project.canEdit && { label: "Delete", icon: Trash2, danger: true, divided: true, onSelect: remove },
        ]}
      />
      {dialog === "run" && <RunDialog workflow={workflow} onClose={close} />}
      {dialog === "rename" && (
        <Dialog
          title={`Rename ${name}`}
          description="Drafts that use it follow. Programs that run it by name need the new one."
          onClose={close}
          error={renaming.error}
          submit={{
            label: "Rename",
            busy: renaming.isPending,
            onSubmit: (form) => renaming.mutate(String(form.get("name"))),
          }}
        >
          <NameInput defaultValue={name} />
        </Dialog>
      )}
    </>
  );
}
