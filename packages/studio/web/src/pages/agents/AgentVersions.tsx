import { History } from "lucide-react";
import { useState } from "react";
import { stringify } from "yaml";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAction, usePages } from "@/api/queries";
import { useProject } from "@/lib/project";
import { Badge, Button, Code, confirm, EmptyState, PagedTable, Time } from "@/ui";
import { TextDiff } from "@/ui/TextDiff";

const asYaml = (definition: unknown) => stringify(definition, { lineWidth: 0, sortMapEntries: true });

export function AgentVersions({
  agent,
  draft,
  onRestored,
}: {
  agent: Schemas["Agent"];
  draft: Schemas["AgentDraft"];
  onRestored: () => void;
}) {
  const { canEdit } = useProject();
  const path = { agent_id: agent.id };
  const pages = usePages(["agent", agent.id, "versions"], (cursor, signal) =>
    unwrap(api.GET("/api/agents/{agent_id}/versions", { params: { path, query: { cursor } }, signal })),
  );
  const [number, setNumber] = useState(agent.version);
  const chosen = pages.items.find((version) => version.number === number) ?? pages.items[0];
  const restore = useAction(
    (number: number) =>
      unwrap(
        api.POST("/api/agents/{agent_id}/versions/{number}/restore", {
          params: { path: { ...path, number } },
          body: { revision: draft.revision },
        }),
      ),
    { done: "Restored to the draft", onSuccess: onRestored },
  );
  const [before, after] = [asYaml(chosen?.definition), asYaml(draft.definition)];
  const question = {
    title: `Restore version ${chosen?.number}?`,
    message: "It replaces the draft. Nothing runs it until you publish.",
    action: "Restore",
  };
  return (
    <>
      <PagedTable
        label="Versions"
        pages={pages}
        rowKey={(version) => version.id}
        onRowClick={(version) => setNumber(version.number)}
        isSelected={(version) => version === chosen}
        columns={[
          {
            header: "Version",
            width: 170,
            cell: (version) => (
              <>
                Version {version.number} {version.current && <Badge tone="success">Current</Badge>}
              </>
            ),
          },
          { header: "Note", cell: (version) => version.note },
          { header: "By", width: 200, cell: (version) => version.created_by },
          { header: "Published", width: 130, cell: (version) => <Time value={version.created} /> },
        ]}
        empty={
          <EmptyState icon={History} title="Not published yet">
            Publish the draft, or a workflow that uses it, to make the first version.
          </EmptyState>
        }
      />
      {chosen && (
        <>
          <div className="row">
            <h2>
              Version {chosen.number} {before === after ? "is the same as the draft" : "beside the draft"}
            </h2>
            {canEdit && before !== after && (
              <Button
                className="push"
                icon={History}
                busy={restore.isPending}
                onClick={async () => (await confirm(question)) && restore.mutate(chosen.number)}
              >
                Restore
              </Button>
            )}
          </div>
          {before === after ? (
            <Code text={before} />
          ) : (
            <TextDiff before={before} after={after} labels={[`Version ${chosen.number}`, "Draft"]} />
          )}
        </>
      )}
    </>
  );
}
