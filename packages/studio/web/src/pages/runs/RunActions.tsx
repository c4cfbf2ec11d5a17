import { Ban, Database, Download, FileLock, MessagesSquare, Play, RotateCw, Trash2, Wallet } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { download } from "@/lib/download";
import { useProject } from "@/lib/project";
import { Button, confirm, Dialog, Field, Input, Menu } from "@/ui";
import { DatasetDialog } from "./DatasetDialog";
import { isOver, ofRun, type Run, runPage } from "./run";

export function useCancel(id: string) {
  return useAction(() => unwrap(api.POST("/api/runs/{run_id}/cancel", ofRun(id))), {
    refresh: [["run", id], ["questions"]],
  });
}

export function RunActions({ run }: { run: Run }) {
  const project = useProject();
  const navigate = useNavigate();
  const [dialog, setDialog] = useState<"dataset" | "budget">();
  const close = () => setDialog(undefined);
  const target = ofRun(run.id);
  const refresh = [["run", run.id]];

  const cancel = useCancel(run.id);
  const resume = useAction(
    (body: Schemas["Again"]) => unwrap(api.POST("/api/runs/{run_id}/resume", { ...target, body })),
    {
      refresh,
      onSuccess: close,
    },
  );
  const retry = useAction(() => unwrap(api.POST("/api/runs/{run_id}/retry", target)), {
    refresh,
    onSuccess: (made) => navigate(project.path(runPage(made.id))),
  });
  const save = useAction(
    (content: boolean) =>
      unwrap(api.GET("/api/runs/{run_id}/export", { params: { ...target.params, query: { content } } })),
    { refresh: [], onSuccess: (data) => download(`run-${run.id}.json`, JSON.stringify(data, null, 2)) },
  );
  const remove = useAction(() => unwrap(api.DELETE("/api/runs/{run_id}", target)), {
    done: "The run is deleted.",
    refresh: [["runs"], ["questions"]],
    onSuccess: () => navigate(project.path("runs")),
  });
  async function confirmRemoval() {
    const message = "Its steps, its forks and what it added to its thread are erased for good.";
    if (await confirm({ title: "Delete this run?", message, action: "Delete", danger: true })) remove.mutate();
  }

  const over = isOver(run);
  const resumable = project.canRun && over && run.status !== "completed";
  const chat = { workflow: run.workflow_id ?? "", mode: run.simulated ? "mock" : "live", thread: run.thread ?? "" };
  return (
    <>
      {project.canRun && !over && (
        <Button icon={Ban} busy={cancel.isPending || run.cancelling} onClick={() => cancel.mutate()}>
          Cancel run
        </Button>
      )}
      {resumable && (
        <Button
          variant="primary"
          icon={Play}
          title="Go on from where it stopped"
          busy={resume.isPending}
          onClick={() => resume.mutate({})}
        >
          Resume
        </Button>
      )}
      {project.canRun && over && (
        <Button
          icon={RotateCw}
          title="Start a new run with the same input"
          busy={retry.isPending}
          onClick={() => retry.mutate()}
        >
          Retry
        </Button>
      )}
      {project.canRun && over && (
        <Button icon={Database} onClick={() => setDialog("dataset")}>
          Add to dataset
        </Button>
      )}
      <Menu
        label="More actions"
        items={[
          Boolean(chat.thread && chat.workflow) && {
            label: "Open its chat",
            icon: MessagesSquare,
            onSelect: () => navigate(project.path(`simulate?${new URLSearchParams(chat)}`)),
          },
          resumable && { label: "Resume with a new budget", icon: Wallet, onSelect: () => setDialog("budget") },
          { label: "Export without content", icon: FileLock, onSelect: () => save.mutate(false) },
          { label: "Export with content", icon: Download, onSelect: () => save.mutate(true) },
          project.canRun && { label: "Delete", icon: Trash2, danger: true, divided: true, onSelect: confirmRemoval },
        ]}
      />
      {dialog === "dataset" && <DatasetDialog run={run} onClose={close} />}
      {dialog === "budget" && (
        <Dialog
          title="Resume with a new budget"
          onClose={close}
          submit={{
            label: "Resume",
            busy: resume.isPending,
            onSubmit: (form) => resume.mutate({ budget: Number(form.get("budget")) }),
          }}
        >
          <Field label="Budget, in dollars" hint="For the whole run, with what it has spent so far.">
            <Input
              name="budget"
              type="number"
              step="any"
              min={0}
              required
              defaultValue={run.pins.limits?.budget ?? ""}
            />
          </Field>
        </Dialog>
      )}
    </>
  );
}
