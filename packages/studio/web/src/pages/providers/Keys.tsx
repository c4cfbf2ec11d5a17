import { KeyRound, Plus } from "lucide-react";
import { useState } from "react";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAction, usePages } from "@/api/queries";
import { formatDollars, formatNumber, formatTokens, sentenceCase } from "@/lib/format";
import { useProject, useProjects } from "@/lib/project";
import { Badge, Button, Card, confirm, Dialog, EmptyState, Facts, PagedTable, Table, Time } from "@/ui";
import { NewKey } from "./NewKey";

type Key = Schemas["Key"];

export function Keys({ isAdmin }: { isAdmin: boolean }) {
  const project = useProject();
  const projects = useProjects().data;
  const [creating, setCreating] = useState(false);
  const [opened, setOpened] = useState<Key>();
  const query = { project: isAdmin ? undefined : project.id };
  const pages = usePages(["keys", query], (_, signal) => unwrap(api.GET("/api/keys", { params: { query }, signal })));

  function access(key: Key) {
    if (key.admin) return <Badge tone="accent">Admin</Badge>;
    return key.role
      ? `${sentenceCase(key.role)} of ${projects?.find(({ id }) => id === key.project)?.name ?? key.project}`
      : "Gateway only";
  }
  return (
    <Card
      title={isAdmin ? "All keys" : "This project’s keys"}
      flush
      actions={
        <Button size="sm" icon={Plus} onClick={() => setCreating(true)}>
          New key
        </Button>
      }
    >
      <PagedTable
        label="Keys"
        pages={pages}
        rowKey={(key) => key.id}
        onRowClick={setOpened}
        columns={[
          { header: "Name", cell: (key) => key.name },
          { header: "Access", cell: access },
          { header: "Calls", width: 80, align: "right", cell: (key) => formatNumber(key.total.calls) },
          {
            header: "Today",
            width: 150,
            align: "right",
            cell: (key) => (
              <>
                {formatDollars(key.today.cost)}
                {key.daily_usd !== null && <span className="muted"> of {formatDollars(key.daily_usd)}</span>}
              </>
            ),
          },
          { header: "All time", width: 110, align: "right", cell: (key) => formatDollars(key.total.cost) },
          { header: "Created", width: 130, cell: (key) => <Time value={key.created} /> },
          {
            header: "Actions",
            hideHeader: true,
            width: 90,
            // The server's own key is not stored, so it has no date and cannot be revoked.
            cell: (key) => key.created && <Revoke apiKey={key} />,
          },
        ]}
        empty={
          <EmptyState icon={KeyRound} title="No keys yet">
            A key lets a program use this project through the API, with its own limits and its own spend.
          </EmptyState>
        }
      />
      {creating && <NewKey isAdmin={isAdmin} onClose={() => setCreating(false)} />}
      {opened && <KeyDetails apiKey={opened} onClose={() => setOpened(undefined)} />}
    </Card>
  );
}

function Revoke({ apiKey }: { apiKey: Key }) {
  const revoke = useAction(
    () => unwrap(api.DELETE("/api/keys/{key_id}", { params: { path: { key_id: apiKey.id } } })),
    { done: "Key revoked" },
  );
  const question = {
    title: `Revoke ${apiKey.name}?`,
    message: "Whatever uses this key stops working at once, and so does any browser that signed in with it.",
    action: "Revoke",
    danger: true,
  };
  return (
    <Button
      size="sm"
      variant="ghost"
      aria-label={`Revoke ${apiKey.name}`}
      onClick={async () => (await confirm(question)) && revoke.mutate()}
    >
      Revoke
    </Button>
  );
}

function KeyDetails({ apiKey, onClose }: { apiKey: Key; onClose: () => void }) {
  const limit = (value: number | null, format = formatNumber) => (value === null ? "No limit" : format(value));
  return (
    <Dialog title={apiKey.name} wide onClose={onClose}>
      <Facts
        facts={{
          "Gateway models": apiKey.models.join(", ") || "None",
          "Dollars a day": limit(apiKey.daily_usd, formatDollars),
          "Tokens a day": limit(apiKey.daily_tokens),
          "Requests a minute": limit(apiKey.requests_per_minute),
        }}
      />
      <Table
        label="Spend by model"
        rows={Object.entries(apiKey.by_model)}
        rowKey={([model]) => model}
        columns={[
          { header: "Model", cell: ([model]) => <code>{model}</code> },
          { header: "Calls", align: "right", cell: ([, spend]) => formatNumber(spend.calls) },
          { header: "Tokens in", align: "right", cell: ([, spend]) => formatTokens(spend.input_tokens) },
          { header: "Tokens out", align: "right", cell: ([, spend]) => formatTokens(spend.output_tokens) },
          { header: "Cost", align: "right", cell: ([, spend]) => formatDollars(spend.cost) },
        ]}
        empty={<p className="muted">This key has not called a model yet.</p>}
      />
    </Dialog>
  );
}
