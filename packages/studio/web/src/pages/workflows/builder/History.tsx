import { useQuery } from "@tanstack/react-query";
import { HistoryIcon } from "lucide-react";
import { useState } from "react";
import { ApiError, type Schemas } from "@/api/client";
import { useAction, usePages } from "@/api/queries";
import { useProject } from "@/lib/project";
import {
  Badge,
  Button,
  Code,
  confirm,
  Dialog,
  EmptyState,
  ErrorState,
  LinkButton,
  Loaded,
  Loading,
  Tabs,
  Time,
  toast,
} from "@/ui";
import * as requests from "../requests";
import WorkflowGraph from "../WorkflowGraph";
import styles from "./builder.module.css";
import type { Editor } from "./editor";

interface HistoryProps {
  workflow: Schemas["Workflow"];
  editor: Editor;
  readOnly: boolean;
}

const VIEWS = [
  { id: "diagram", label: "Diagram" },
  { id: "yaml", label: "YAML" },
];

function VersionDialog({
  workflow,
  number,
  onClose,
}: {
  workflow: Schemas["Workflow"];
  number: number;
  onClose: () => void;
}) {
  const version = useQuery({
    queryKey: ["version", workflow.id, number],
    queryFn: () => requests.getVersion(workflow.id, number),
  });
  const [view, setView] = useState("diagram");
  return (
    <Dialog wide title={`${workflow.name}, version ${number}`} description={version.data?.note} onClose={onClose}>
      <Loaded query={version}>
        {({ yaml }) => (
          <Tabs label="View" tabs={VIEWS} value={view} onChange={setView}>
            {view === "yaml" ? (
              <Code text={yaml} />
            ) : (
              <div className={styles.preview}>
                <WorkflowGraph blueprint={yaml} workflow={workflow.name} />
              </div>
            )}
          </Tabs>
        )}
      </Loaded>
    </Dialog>
  );
}

export function History({ workflow, editor, readOnly }: HistoryProps) {
  const project = useProject();
  const versions = usePages(["versions", workflow.id], (cursor) => requests.listVersions(workflow.id, cursor));
  const [viewed, setViewed] = useState<number>();
  const { changed } = editor.useState().draft;

  const restoring = useAction(async (number: number) => {
    const title = `Restore version ${number}?`;
    const message = "It replaces the draft. Runs use the current version until you publish.";
    if (!(await confirm({ title, message, action: "Restore" }))) return;
    await editor.flush();
    const restore = (force: boolean) =>
      requests.restore(workflow.id, number, { revision: editor.get().draft.revision, force });
    try {
      await restore(false);
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "conflict")) throw error;
      if (!(await confirm({ title, message: error.message, action: "Restore anyway", danger: true }))) return;
      await restore(true);
    }
    await editor.takeTheirs();
    toast(`The draft is now as in version ${number}.`);
  });

  if (versions.error) return <ErrorState error={versions.error} retry={versions.refetch} />;
  if (versions.isPending) return <Loading />;
  if (!versions.items.length) {
    return (
      <EmptyState icon={HistoryIcon} title="Not published yet">
        Each time you publish, a version is kept here.
      </EmptyState>
    );
  }
  const diff = (from: number | null, to: number | "draft") =>
    project.path(`diff?workflow=${workflow.id}&from=${from}&to=${to}`);
  return (
    <>
      <ol className={styles.versions} aria-label="Versions">
        {changed && (
          <li>
            <div className="row">
              <strong className="grow">Draft</strong>
              <LinkButton size="sm" to={diff(workflow.version, "draft")}>
                Changes
              </LinkButton>
            </div>
          </li>
        )}
        {versions.items.map(({ number, current, note, created, created_by }) => (
          <li key={number}>
            <div className="row">
              <strong>Version {number}</strong>
              {current && <Badge tone="success">Current</Badge>}
            </div>
            {note && <p className="prewrap">{note}</p>}
            <p className="muted small">
              <Time value={created} /> {created_by && `by ${created_by}`}
            </p>
            <div className="row wrap">
              <Button size="sm" aria-label={`View version ${number}`} onClick={() => setViewed(number)}>
                View
              </Button>
              {number > 1 && (
                <LinkButton size="sm" aria-label={`Changes in version ${number}`} to={diff(number - 1, number)}>
                  Changes
                </LinkButton>
              )}
              {!readOnly && (changed || !current) && (
                <Button size="sm" aria-label={`Restore version ${number}`} onClick={() => restoring.mutate(number)}>
                  Restore
                </Button>
              )}
            </div>
          </li>
        ))}
        {versions.hasNextPage && (
          <li>
            <Button busy={versions.isFetchingNextPage} onClick={() => versions.fetchNextPage()}>
              Earlier versions
            </Button>
          </li>
        )}
      </ol>
      {viewed !== undefined && (
        <VersionDialog workflow={workflow} number={viewed} onClose={() => setViewed(undefined)} />
      )}
    </>
  );
}
