import { Copy, Download, Pencil, Trash2, Upload } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { Dialog, Field, Input, Menu } from "@/ui";
import { useDuplicateProject, useExportProject } from "./actions";
import { ImportDialog } from "./ImportDialog";
import { ProjectDialog } from "./ProjectDialog";

export function ProjectMenu({ project }: { project: Schemas["Project"] }) {
  const [dialog, setDialog] = useState<"edit" | "import" | "delete">();
  const close = () => setDialog(undefined);
  const duplicate = useDuplicateProject(project.id);
  const exportIt = useExportProject(project.id);
  const isOwner = project.role === "owner";
  return (
    <>
      <Menu
        label={`Actions for ${project.name}`}
        items={[
          isOwner && { label: "Edit name and description", icon: Pencil, onSelect: () => setDialog("edit") },
          { label: "Duplicate", icon: Copy, onSelect: () => duplicate.mutate() },
          project.role !== "viewer" &&
            !project.file && { label: "Import into it", icon: Upload, onSelect: () => setDialog("import") },
          { label: "Export YAML", icon: Download, onSelect: () => exportIt.mutate() },
          isOwner &&
            project.id !== "default" && {
              label: "Delete",
              icon: Trash2,
              danger: true,
              divided: true,
              onSelect: () => setDialog("delete"),
            },
        ]}
      />
      {dialog === "edit" && <ProjectDialog project={project} onClose={close} />}
      {dialog === "import" && <ImportDialog into={project.id} onClose={close} />}
      {dialog === "delete" && <DeleteDialog project={project} onClose={close} />}
    </>
  );
}

function DeleteDialog({ project, onClose }: { project: Schemas["Project"]; onClose: () => void }) {
  const navigate = useNavigate();
  const [typed, setTyped] = useState("");
  const remove = useAction(
    () => unwrap(api.DELETE("/api/projects/{project_id}", { params: { path: { project_id: project.id } } })),
    {
      inline: true,
      done: "Project deleted",
      onSuccess: () => navigate("/projects", { replace: true }),
      refresh: [["projects"]],
    },
  );
  return (
    <Dialog
      title={`Delete ${project.name}?`}
      description="Its agents, workflows, runs, datasets and results are erased for good, and its keys stop working."
      onClose={onClose}
      error={remove.error}
      submit={{
        label: "Delete",
        danger: true,
        disabled: typed.trim() !== project.name,
        busy: remove.isPending,
        onSubmit: () => remove.mutate(),
      }}
    >
      <Field label="Type its name to confirm">
        <Input value={typed} onChange={(event) => setTyped(event.target.value)} />
      </Field>
    </Dialog>
  );
}
