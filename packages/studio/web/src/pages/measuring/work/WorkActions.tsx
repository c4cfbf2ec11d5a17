import { Ban, Download, Pause, Pencil, Play, RotateCw, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useNavigate } from "react-router";
import { useAction } from "@/api/queries";
import { textIn } from "@/lib/form";
import { useProject } from "@/lib/project";
import { Button, Checkbox, confirm, Dialog, Field, Input, Menu, type MenuItem, Select } from "@/ui";
import { CeilingFields } from "../setup/Limits";
import { saveFile } from "../values";
import { type Ceilings, type Controls, isActive, type ReportFormat, type Work } from "./work";

interface Props {
  work: Work & { request: { ceilings?: Ceilings } };
  controls: Controls;
  /** This kind's own buttons, and its entries in the menu. */
  children?: ReactNode;
  more?: (MenuItem | false)[];
}
type DialogProps = Pick<Props, "work" | "controls"> & { onClose: () => void };

export function WorkActions({ work, controls, children, more = [] }: Props) {
  const project = useProject();
  const navigate = useNavigate();
  const [dialog, open] = useState<"resume" | "rename" | "export">();
  const shared = { work, controls, onClose: () => open(undefined) };
  const pause = useAction(controls.pause);
  const cancel = useAction(controls.cancel);
  const list = `${controls.noun}s`;
  const remove = useAction(controls.remove, { onSuccess: () => navigate(project.path(list)), refresh: [[list]] });
  async function askToRemove() {
    const message = "Its results and its runs are erased.";
    if (await confirm({ title: `Delete ${work.name}?`, message, action: "Delete", danger: true })) remove.mutate();
  }
  const can = (...statuses: Work["status"][]) => project.canRun && statuses.includes(work.status);
  return (
    <>
      {can("queued", "running") && (
        <Button
          icon={Pause}
          busy={pause.isPending}
          title="The cases under way finish first"
          onClick={() => pause.mutate()}
        >
          Pause
        </Button>
      )}
      {can("queued", "running", "pausing", "waiting") && (
        <Button icon={Ban} busy={cancel.isPending} title="The results so far are kept" onClick={() => cancel.mutate()}>
          Cancel
        </Button>
      )}
      {can("paused", "stopped", "cancelled", "failed") && (
        <Button variant="primary" icon={Play} onClick={() => open("resume")}>
          Resume
        </Button>
      )}
      {controls.noun === "evaluation" && can("completed") && work.progress.errors > 0 && (
        <Button icon={RotateCw} onClick={() => open("resume")}>
          Retry errors
        </Button>
      )}
      {work.spent && !isActive(work) && (
        <Button icon={Download} onClick={() => open("export")}>
          Export
        </Button>
      )}
      {children}
      {project.canRun && (
        <Menu
          label="More actions"
          items={[
            ...more,
            { label: "Rename", icon: Pencil, onSelect: () => open("rename") },
            !isActive(work) && { label: "Delete", icon: Trash2, danger: true, onSelect: askToRemove },
          ]}
        />
      )}
      {dialog === "resume" && <ResumeDialog {...shared} />}
      {dialog === "rename" && <RenameDialog {...shared} />}
      {dialog === "export" && <ExportDialog {...shared} />}
    </>
  );
}

function ResumeDialog({ work, controls, onClose }: DialogProps) {
  const [ceilings, setCeilings] = useState(work.request.ceilings ?? {});
  const resume = useAction(() => controls.resume(ceilings), { inline: true, onSuccess: onClose });
  return (
    <Dialog
      title={`Resume the ${controls.noun}`}
      description="It runs what is missing, and tries errors again. The ceilings count what it has already used."
      onClose={onClose}
      error={resume.error}
      submit={{ label: "Resume", onSubmit: () => resume.mutate(), busy: resume.isPending }}
    >
      <CeilingFields value={ceilings} onChange={setCeilings} />
    </Dialog>
  );
}

function RenameDialog({ work, controls, onClose }: DialogProps) {
  const rename = useAction((form: FormData) => controls.rename(textIn(form, "name") ?? ""), {
    inline: true,
    onSuccess: onClose,
  });
  return (
    <Dialog
      title={`Rename the ${controls.noun}`}
      onClose={onClose}
      error={rename.error}
      submit={{ label: "Save", onSubmit: rename.mutate, busy: rename.isPending }}
    >
      <Field label="Name">
        <Input name="name" required maxLength={100} defaultValue={work.name} />
      </Field>
    </Dialog>
  );
}

function ExportDialog({ controls, onClose }: DialogProps) {
  const save = useAction(
    (form: FormData) => saveFile(controls.report(form.get("format") as ReportFormat, form.has("content"))),
    { inline: true, onSuccess: onClose, refresh: [] },
  );
  return (
    <Dialog
      title="Export the report"
      description="It has keys, scores and costs. Texts are left out unless you include them."
      onClose={onClose}
      error={save.error}
      submit={{ label: "Download", onSubmit: save.mutate, busy: save.isPending }}
    >
      <Field label="Format">
        <Select name="format">
          <option value="html">Web page</option>
          <option value="md">Markdown</option>
          <option value="json">JSON</option>
        </Select>
      </Field>
      <Checkbox name="content" label="Include cases, prompts and answers" />
    </Dialog>
  );
}
