import { useQuery } from "@tanstack/react-query";
import { Equal } from "lucide-react";
import { api, type Schemas, unwrap } from "@/api/client";
import { plural, sentenceCase } from "@/lib/format";
import { Badge, Card, EmptyState, Issues, Loaded, Notice, Table, type Tone } from "@/ui";
import { TextDiff } from "@/ui/TextDiff";

/** The most severe first. */
const SEVERITIES: Record<Schemas["BlueprintChange"]["severity"], Tone> = {
  breaking: "danger",
  warning: "warning",
  info: "neutral",
};
const rank = (change: Schemas["BlueprintChange"]) => Object.keys(SEVERITIES).indexOf(change.severity);

export function Comparison({ sides, labels }: { sides: Schemas["DiffSides"]; labels: [string, string] }) {
  const diff = useQuery({
    queryKey: ["diff", sides],
    queryFn: () => unwrap(api.POST("/api/blueprints/diff", { body: sides })),
  });
  return (
    <Loaded query={diff}>
      {(found) =>
        found.old_yaml === found.new_yaml ? (
          <EmptyState icon={Equal} tone="neutral" title="No differences">
            The two sides are the same. Change a draft, or choose other versions.
          </EmptyState>
        ) : (
          <>
            <Meaning diff={found} labels={labels} />
            <TextDiff before={found.old_yaml} after={found.new_yaml} labels={labels} />
          </>
        )
      }
    </Loaded>
  );
}

function Meaning({ diff, labels }: { diff: Schemas["Diff"]; labels: [string, string] }) {
  const errors = [diff.old_issues, diff.new_issues].map((issues) =>
    issues.filter(({ severity }) => severity === "error"),
  );
  const broken = errors.findIndex((issues) => issues.length > 0);
  if (broken >= 0) {
    return (
      <>
        <Notice tone="warning">“{labels[broken]}” has errors, so only the texts are compared.</Notice>
        <Issues issues={errors[broken] ?? []} />
      </>
    );
  }
  if (diff.changes.length === 0) return <Notice tone="success">The texts differ, but they mean the same.</Notice>;
  return (
    <>
      <Card title={plural(diff.changes.length, "change")} flush>
        <Table
          label="Changes"
          rows={diff.changes.toSorted((one, other) => rank(one) - rank(other))}
          rowKey={(change) => `${change.path} ${change.reason}`}
          columns={[
            {
              header: "Severity",
              width: 110,
              cell: (change) => <Badge tone={SEVERITIES[change.severity]}>{sentenceCase(change.severity)}</Badge>,
            },
            { header: "Place", cell: (change) => <code>{change.path}</code> },
            {
              header: "Change",
              cell: (change) => (
                <>
                  {sentenceCase(change.change_type)} <span className="muted">{change.reason}</span>
                </>
              ),
            },
          ]}
        />
      </Card>
      {diff.resume
        .filter(({ verdict }) => verdict !== "can resume")
        .map(({ workflow, verdict, blockers, risks }) => (
          <details key={workflow} className="muted">
            <summary>
              A paused run of <code>{workflow}</code> {verdict} under this change
            </summary>
            <ul>
              {[...blockers, ...risks].map((reason) => (
                <li key={reason}>{reason}</li>
              ))}
            </ul>
            <p>Runs that this server started are not affected: each keeps its own version.</p>
          </details>
        ))}
    </>
  );
}
