import { ListTree } from "lucide-react";
import type { Schemas } from "@/api/client";
import { formatDollars, formatDuration, formatPercent, plural } from "@/lib/format";
import { useProject } from "@/lib/project";
import { Facts, LinkButton, Notice, StatusBadge, Table } from "@/ui";
import { Passage } from "../parts";

export type Result = Schemas["CaseResult"];

/** One run of a case: its answer, and why it was judged so. */
export function CaseEvidence({ result, title = "Answer" }: { result: Result; title?: string }) {
  const project = useProject();
  const verdicts = Object.entries(result.verdicts);
  return (
    <div className="stack">
      <Passage title={title} value={result.output} />
      <div className="row">
        <StatusBadge status={result.status} />
        {result.score !== null && <span className="muted">Score {formatPercent(result.score)}</span>}
        {result.run_id && (
          <LinkButton
            size="sm"
            className="push"
            icon={ListTree}
            to={project.path(`runs/${encodeURIComponent(result.run_id)}`)}
          >
            Open run
          </LinkButton>
        )}
      </div>
      {verdicts.length === 0 && result.reason && <Notice tone="warning">{result.reason}</Notice>}
      {verdicts.length > 0 && (
        <Table
          label={`Verdicts: ${title}`}
          rows={verdicts}
          rowKey={([name]) => name}
          columns={[
            { header: "Evaluator", cell: ([name]) => name },
            {
              header: "Verdict",
              cell: ([, { status, score }]) => (
                <StatusBadge
                  status={status}
                  label={
                    score && score < 1
                      ? `${status === "passed" ? "Passed" : "Failed"}, ${formatPercent(score)}`
                      : undefined
                  }
                />
              ),
            },
            { header: "Evidence", cell: ([, { reason }]) => <span className="prewrap">{reason || "–"}</span> },
          ]}
        />
      )}
      <Facts
        facts={{
          Path: result.path.join(" → "),
          Used: `${plural(result.calls, "model call")}${result.reused_calls ? ` (${result.reused_calls} reused)` : ""}, ${plural(result.tokens, "token")}`,
          Cost: formatDollars(result.cost),
          Latency: formatDuration(result.seconds),
        }}
      />
    </div>
  );
}
