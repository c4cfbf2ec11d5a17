import { useQuery } from "@tanstack/react-query";
import { Play, Redo2, Undo2, Upload } from "lucide-react";
import { useEffect, useState } from "react";
import { useParams } from "react-router";
import type { Schemas } from "@/api/client";
import { useProject } from "@/lib/project";
import { Button, ErrorState, IconButton, Loading, Notice, Page, VersionBadge } from "@/ui";
import { createEditor, type Editor } from "./builder/editor";
import { History } from "./builder/History";
import { type Stock, useStock } from "./builder/offers";
import { SaveState } from "./builder/SaveState";
import { useLeaving } from "./builder/useLeaving";
import { Workbench } from "./builder/Workbench";
import { PublishDialog } from "./dialogs/PublishDialog";
import { RunDialog } from "./dialogs/RunDialog";
import * as requests from "./requests";
import { DuplicateToEdit, WorkflowMenu } from "./WorkflowActions";

export default function BuilderPage() {
  const { id = "" } = useParams();
  const project = useProject();
  const workflow = useQuery({ queryKey: ["workflow", id], queryFn: () => requests.getWorkflow(id) });
  // Read once for each visit: from then on the editor owns the draft.
  const draft = useQuery({
    queryKey: ["draft", id],
    queryFn: () => requests.getDraft(id),
    gcTime: 0,
    staleTime: "static",
  });
  const stock = useStock(project.id);
  if (workflow.data && draft.data && stock.data) {
    return <Builder key={id} workflow={workflow.data} draft={draft.data} stock={stock.data} />;
  }
  const error = workflow.error ?? draft.error ?? stock.error;
  return (
    <Page
      title={workflow.data?.name ?? "Workflow"}
      breadcrumbs={[{ label: "Workflows", to: project.path("workflows") }]}
    >
      {error ? <ErrorState error={error} retry={() => location.reload()} /> : <Loading />}
    </Page>
  );
}

/** One history serves the whole page, so its keys replace the browser's own undo in fields. */
function useShortcuts(editor: Editor) {
  useEffect(() => {
    function onKeyDown(event: KeyboardEvent) {
      if (!(event.ctrlKey || event.metaKey) || event.altKey || document.querySelector("dialog[open]")) return;
      const action = { z: event.shiftKey ? editor.redo : editor.undo, y: editor.redo, s: editor.flush }[
        event.key.toLowerCase()
      ];
      if (!action) return;
      event.preventDefault();
      void action();
    }
    window.addEventListener("keydown", onKeyDown);
    return () => window.removeEventListener("keydown", onKeyDown);
  }, [editor]);
}

interface BuilderProps {
  workflow: Schemas["Workflow"];
  draft: Schemas["Draft"];
  stock: Stock;
}

function Builder({ workflow, draft: initial, stock }: BuilderProps) {
  const project = useProject();
  const [editor] = useState(() => createEditor(initial, requests.draftServer(workflow)));
  const { status, draft, canUndo, canRedo } = editor.useState();
  const [dialog, setDialog] = useState<"run" | "publish">();
  const readOnly = draft.read_only || !project.canEdit;
  useLeaving(editor, workflow.id);
  useShortcuts(editor);
  // The stock loads again after an edit of the project's file, which may have changed the draft too.
  useEffect(() => {
    if (readOnly && stock) editor.refresh().catch(() => undefined);
  }, [editor, readOnly, stock]);

  const isStuck = status !== "saved" && status !== "saving";
  const open = (name: typeof dialog) => editor.flush().then(() => setDialog(name));
  const close = () => setDialog(undefined);
  const notice = readOnly && (
    <Notice tone="neutral">
      <div className="row wrap">
        <span className="grow">
          {project.file
            ? "This workflow mirrors a file, so it is changed there."
            : "As a viewer, you can look but not change."}
        </span>
        {project.canRun && <DuplicateToEdit workflow={workflow} />}
      </div>
    </Notice>
  );
  return (
    <Page
      layout="flush"
      title={workflow.name}
      breadcrumbs={[{ label: "Workflows", to: project.path("workflows") }]}
      meta={
        <>
          <VersionBadge of={{ ...workflow, changed: draft.changed }} />
          {!readOnly && <SaveState status={status} />}
        </>
      }
      actions={
        <>
          {!readOnly && <IconButton icon={Undo2} label="Undo" disabled={!canUndo} onClick={editor.undo} />}
          {!readOnly && <IconButton icon={Redo2} label="Redo" disabled={!canRedo} onClick={editor.redo} />}
          {project.canRun && (
            <Button
              icon={Play}
              variant={readOnly ? "primary" : "default"}
              disabled={isStuck}
              onClick={() => open("run")}
            >
              Run
            </Button>
          )}
          {!readOnly && (
            <Button
              icon={Upload}
              variant="primary"
              disabled={isStuck || (status === "saved" && !draft.changed)}
              onClick={() => open("publish")}
            >
              Publish
            </Button>
          )}
          <WorkflowMenu workflow={workflow} editor={editor} />
        </>
      }
    >
      <Workbench
        {...{ editor, stock, readOnly, notice }}
        workflow={workflow.name}
        history={<History workflow={workflow} editor={editor} readOnly={readOnly} />}
      />
      {dialog === "run" && <RunDialog workflow={{ ...workflow, changed: draft.changed }} onClose={close} />}
      {dialog === "publish" && <PublishDialog workflow={workflow} editor={editor} onClose={close} />}
    </Page>
  );
}
