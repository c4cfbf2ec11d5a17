import { Upload } from "lucide-react";
import { useState } from "react";
import { ApiError, api, type Schemas, unwrap } from "@/api/client";
import { queryClient, useAction } from "@/api/queries";
import { textIn } from "@/lib/form";
import { useProject } from "@/lib/project";
import { useFilters } from "@/lib/useFilters";
import { Button, Dialog, ErrorNotice, Field, Input, Notice, Page, Tabs, VersionBadge } from "@/ui";
import { LeaveGuard } from "@/ui/LeaveGuard";
import { FileNotice } from "../projects/FileNotice";
import { AgentForm } from "./AgentForm";
import { AgentMenu } from "./AgentMenu";
import { AgentVersions } from "./AgentVersions";

const TABS = [
  { id: "draft", label: "Draft" },
  { id: "versions", label: "Versions" },
] as const;

export function AgentEditor({ agent, draft }: { agent: Schemas["Agent"]; draft: Schemas["AgentDraft"] }) {
  const project = useProject();
  const [{ tab }, setFilters] = useFilters({ tab: "draft" });
  // What has been typed, and the revision that it began from.
  const [edit, setEdit] = useState<Schemas["AgentDraftChange"]>();
  const [publishing, setPublishing] = useState(false);

  const save = useAction(
    (body: Schemas["AgentDraftChange"]) =>
      unwrap(api.PUT("/api/agents/{agent_id}/draft", { params: { path: { agent_id: agent.id } }, body })),
    {
      inline: true,
      onSuccess: (saved, sent) => {
        queryClient.setQueryData(["agent", agent.id, "draft"], saved);
        // Whatever was typed while it was on its way stays.
        setEdit((now) =>
          now && now.definition !== sent.definition ? { ...now, revision: saved.revision } : undefined,
        );
      },
    },
  );
  function discard() {
    setEdit(undefined);
    save.reset();
    void queryClient.invalidateQueries({ queryKey: ["agent", agent.id] });
  }
  function publish() {
    if (edit) save.mutate(edit, { onSuccess: () => setPublishing(true) });
    else setPublishing(true);
  }

  const isStale = save.error instanceof ApiError && save.error.code === "stale_draft";
  return (
    <Page
      title={agent.name}
      breadcrumbs={[{ label: "Agents", to: project.path("agents") }]}
      meta={
        <>
          <VersionBadge of={agent} />
          <span className="muted small" role="status">
            {edit ? "Not saved" : save.isSuccess && "Saved"}
          </span>
        </>
      }
      actions={
        <>
          {edit && (
            <Button variant="ghost" onClick={discard}>
              Discard
            </Button>
          )}
          {project.canEdit && (
            <Button disabled={!edit} busy={save.isPending} onClick={() => edit && save.mutate(edit)}>
              Save draft
            </Button>
          )}
          {project.canEdit && (
            <Button
              variant="primary"
              icon={Upload}
              disabled={save.isPending || !(edit || agent.changed || agent.version === null)}
              onClick={publish}
            >
              Publish
            </Button>
          )}
          <AgentMenu agent={agent} />
        </>
      }
    >
      <FileNotice />
      {isStale ? (
        <Notice tone="danger">
          Someone changed this draft while you edited it. Copy what you want to keep, then choose Discard to load
          theirs.
        </Notice>
      ) : (
        <ErrorNotice error={save.error} />
      )}
      <Tabs label="Agent" tabs={TABS} value={tab} onChange={(tab) => setFilters({ tab })}>
        {tab === "versions" ? (
          <AgentVersions
            agent={agent}
            draft={draft}
            onRestored={() => {
              setEdit(undefined);
              setFilters({ tab: "draft" });
            }}
          />
        ) : (
          <AgentForm
            agent={agent}
            definition={(edit ?? draft).definition}
            issues={draft.issues}
            onChange={(definition) => setEdit({ definition, revision: (edit ?? draft).revision })}
          />
        )}
      </Tabs>
      {publishing && <Publish agent={agent} revision={draft.revision} onClose={() => setPublishing(false)} />}
      {edit && <LeaveGuard />}
    </Page>
  );
}

function Publish({ agent, revision, onClose }: { agent: Schemas["Agent"]; revision: string; onClose: () => void }) {
  const publish = useAction(
    (form: FormData) =>
      unwrap(
        api.POST("/api/agents/{agent_id}/versions", {
          params: { path: { agent_id: agent.id } },
          body: { note: textIn(form, "note"), revision },
        }),
      ),
    { inline: true, done: "Agent published", onSuccess: onClose },
  );
  return (
    <Dialog
      title={`Publish ${agent.name}`}
      description="A version never changes. Workflows keep the one that they have until you publish them again."
      onClose={onClose}
      error={publish.error}
      submit={{ label: "Publish", busy: publish.isPending, onSubmit: publish.mutate }}
    >
      <Field label="What changed">
        <Input name="note" maxLength={2000} placeholder="Optional" />
      </Field>
    </Dialog>
  );
}
