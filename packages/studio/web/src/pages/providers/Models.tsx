import { useQuery } from "@tanstack/react-query";
import { Plug } from "lucide-react";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { formatDollars, formatDuration, sentenceCase } from "@/lib/format";
import { useProject } from "@/lib/project";
import { Badge, Button, Card, type Column, EmptyState, LinkButton, Loaded, Notice, StatusBadge, Table } from "@/ui";

export function useProviders() {
  const project = useProject().id;
  return useQuery({
    queryKey: ["providers", project],
    queryFn: () => unwrap(api.GET("/api/providers", { params: { query: { project } } })),
  });
}

const PRICES: Column<Schemas["ModelOffer"] | Schemas["Binding"]>[] = [
  { header: "Input / 1M", width: 110, align: "right", cell: (row) => formatDollars(row.input_price) },
  { header: "Output / 1M", width: 110, align: "right", cell: (row) => formatDollars(row.output_price) },
];
const VENDORS: Record<string, string> = { openai: "OpenAI" };

export function Models() {
  return (
    <Loaded query={useProviders()}>
      {({ vendors, upstreams, models, bindings, default_model, forced_model }) => (
        <>
          {forced_model && (
            <Notice>
              The server was started with <code>--model</code>, so every agent uses <code>{forced_model}</code>.
            </Notice>
          )}
          {bindings.length > 0 && (
            <Card title="This project’s providers" flush>
              <Table
                label="This project's providers"
                rows={bindings}
                rowKey={(binding) => binding.name}
                columns={[
                  { header: "Name", cell: (binding) => <strong>{binding.name}</strong> },
                  { header: "Model", cell: (binding) => <code>{binding.model || binding.routes_to.join(", ")}</code> },
                  { header: "Falls back to", cell: (binding) => binding.fallback ?? <span className="muted">–</span> },
                  ...PRICES,
                  {
                    header: "Health",
                    width: 300,
                    cell: (binding) =>
                      binding.problem ? (
                        <Verdict status="warning" label="Not ready" detail={binding.problem} />
                      ) : (
                        <Health model={binding.name} />
                      ),
                  },
                ]}
              />
            </Card>
          )}
          <Card title="The server’s models" flush>
            <Table
              label="The server's models"
              rows={models}
              rowKey={(model) => model.name}
              columns={[
                {
                  header: "Name",
                  cell: (model) => (
                    <>
                      <code>{model.name}</code> {model.name === default_model && <Badge tone="accent">Default</Badge>}
                    </>
                  ),
                },
                ...PRICES,
                { header: "Health", width: 300, cell: (model) => <Health model={model.name} /> },
              ]}
              empty={
                <EmptyState
                  icon={Plug}
                  title="No models are listed"
                  actions={<LinkButton to="/docs/providers">Read about providers</LinkButton>}
                >
                  Start the server with one of the variables below, or with <code>--model</code>. Mock runs need no
                  model.
                </EmptyState>
              }
            />
          </Card>
          <Card title="Vendors" flush>
            <Table
              label="Vendors"
              rows={[...vendors, ...upstreams.map((name) => ({ name, configured: true, variable: "--config" }))]}
              rowKey={(vendor) => vendor.name + vendor.variable}
              columns={[
                {
                  header: "Name",
                  cell: (vendor) => <strong>{VENDORS[vendor.name] ?? sentenceCase(vendor.name)}</strong>,
                },
                { header: "Set on the server with", cell: (vendor) => <code>{vendor.variable}</code> },
                {
                  header: "Status",
                  width: 300,
                  cell: (vendor) =>
                    vendor.configured ? (
                      <StatusBadge status="ok" label="Set" />
                    ) : (
                      <StatusBadge status="unset" label="Not set" />
                    ),
                },
              ]}
            />
          </Card>
        </>
      )}
    </Loaded>
  );
}

function Verdict({ status, label, detail }: { status: string; label?: string; detail: string }) {
  return (
    <span>
      <StatusBadge status={status} label={label} /> <span className="muted small prewrap">{detail}</span>
    </span>
  );
}

/** Only on request, because a check is a paid call. */
function Health({ model }: { model: string }) {
  const project = useProject();
  const check = useAction(
    () => unwrap(api.POST("/api/providers/health", { params: { query: { project: project.id } }, body: { model } })),
    { refresh: [] },
  );
  const { status, latency_seconds, detail } = check.data ?? {};
  return (
    <div className="row" aria-live="polite">
      <Button
        size="sm"
        aria-label={`Check ${model}`}
        title="Makes one call of a few tokens"
        disabled={!project.canRun}
        busy={check.isPending}
        onClick={() => check.mutate()}
      >
        Check
      </Button>
      {status && (
        <Verdict status={status} detail={(status !== "healthy" && detail) || formatDuration(latency_seconds)} />
      )}
    </div>
  );
}
