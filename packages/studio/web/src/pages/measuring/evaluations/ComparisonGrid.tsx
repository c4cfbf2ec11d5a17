import { ArrowDown, ArrowUp, Columns2, Equal, Unlink } from "lucide-react";
import { useState } from "react";
import { api, type Schemas, unwrap } from "@/api/client";
import { usePages } from "@/api/queries";
import { formatDuration, plural, sentenceCase } from "@/lib/format";
import { useFilters } from "@/lib/useFilters";
import { Badge, Button, Checkbox, Dialog, EmptyState, ErrorState, Loading, StatusBadge, statusLook, Table } from "@/ui";
import { TextDiff } from "@/ui/TextDiff";
import styles from "../measuring.module.css";
import { Chips, Passage } from "../parts";
import { asText } from "../values";
import type { Comparison } from "../work/work";
import { CaseEvidence, type Result } from "./CaseEvidence";

type Row = Schemas["ComparedCase"];

const CHANGES = {
  regressed: { tone: "danger", icon: ArrowDown },
  improved: { tone: "success", icon: ArrowUp },
  unchanged: { tone: "neutral", icon: Equal },
  unpaired: { tone: "warning", icon: Unlink },
} as const;
const SHOWN_CHARS = 600;

/** Of a case's repeats, the one that most needs a look. */
const worst = (results: Result[]) => results.find(({ status }) => status !== "passed") ?? results[0];

export function ComparisonGrid({ comparison }: { comparison: Comparison }) {
  const { baseline, candidate, cases, improvements, regressions, unpaired } = comparison;
  const [filters, setFilters] = useFilters({ change: "", failing: "" });
  const [opened, open] = useState<Row>();
  const query = {
    baseline,
    candidate,
    change: (filters.change || undefined) as Row["change"] | undefined,
    failing: Boolean(filters.failing),
    limit: 50,
  };
  const pages = usePages(["comparison", "cases", query], (cursor, signal) =>
    unwrap(api.GET("/api/evaluations/compare/cases", { params: { query: { ...query, cursor } }, signal })),
  );
  return (
    <>
      <div className="toolbar">
        <Chips
          label="Change"
          value={filters.change}
          onChange={(change) => setFilters({ change })}
          options={[
            { id: "", label: "All", count: cases + unpaired },
            { id: "changed", label: "Different", count: improvements + regressions },
            { id: "regressed", label: "Regressed", count: regressions },
            { id: "improved", label: "Improved", count: improvements },
            { id: "unchanged", label: "Unchanged", count: cases - improvements - regressions },
            ...(unpaired ? [{ id: "unpaired", label: "Unpaired", count: unpaired }] : []),
          ]}
        />
        <div className="push">
          <Checkbox
            label="Only cases with a failure"
            checked={query.failing}
            onChange={() => setFilters({ failing: query.failing ? "" : "1" })}
          />
        </div>
      </div>
      {pages.isPending && <Loading />}
      {pages.data && (
        <div className={styles.comparison}>
          <Table
            label="Cases side by side"
            rows={pages.items}
            rowKey={(row) => row.key}
            onRowClick={open}
            columns={[
              {
                header: "Input",
                cell: (row) => <span className={styles.clamped}>{row.input.slice(0, SHOWN_CHARS) || row.key}</span>,
              },
              {
                header: "Expected",
                minor: true,
                width: 170,
                cell: (row) => <span className={styles.clamped}>{asText(row.expected).slice(0, SHOWN_CHARS)}</span>,
              },
              { header: "Baseline", cell: (row) => <Answer results={row.baseline} /> },
              { header: "Candidate", cell: (row) => <Answer results={row.candidate} /> },
              {
                header: "Change",
                minor: true,
                width: 130,
                cell: (row) => <Badge {...CHANGES[row.change]}>{sentenceCase(row.change)}</Badge>,
              },
            ]}
            empty={<EmptyState icon={Columns2} tone="neutral" title="No case matches" />}
          />
        </div>
      )}
      {pages.error && <ErrorState error={pages.error} retry={pages.refetch} />}
      {pages.hasNextPage && (
        <Button busy={pages.isFetchingNextPage} onClick={() => pages.fetchNextPage()}>
          Show more cases
        </Button>
      )}
      {opened && <CaseDialog row={opened} onClose={() => open(undefined)} />}
    </>
  );
}

function Answer({ results }: { results: Result[] }) {
  const result = worst(results);
  if (!result) return <span className="muted">Not run</span>;
  const passed = results.filter(({ status }) => status === "passed").length;
  return (
    <div className={`stack ${styles.answer}`} data-tone={statusLook(result.status).tone}>
      <div className={styles.clamped}>
        {result.output.slice(0, SHOWN_CHARS) || <span className="muted">{result.reason}</span>}
      </div>
      <div className="row wrap">
        <StatusBadge
          status={result.status}
          label={results.length > 1 ? `${passed} of ${results.length} passed` : undefined}
        />
        <span className="muted small">
          {plural(result.tokens, "token")} · {formatDuration(result.seconds)}
        </span>
      </div>
    </div>
  );
}

function CaseDialog({ row, onClose }: { row: Row; onClose: () => void }) {
  const [before, after] = [worst(row.baseline), worst(row.candidate)];
  const isLong = Math.min(before?.output.length ?? 0, after?.output.length ?? 0) > 80;
  const side = (name: string, results: Result[]) => (
    <div className="stack">
      {results.map((result) => (
        <CaseEvidence
          key={result.repeat}
          result={result}
          title={results.length > 1 ? `${name}, run ${result.repeat + 1}` : name}
        />
      ))}
      {results.length === 0 && <p className="muted">The {name.toLowerCase()} did not run this case.</p>}
    </div>
  );
  return (
    <Dialog wide title={`Case ${row.key}`} onClose={onClose}>
      <div className="grid">
        <Passage title="Input" value={row.input} />
        <Passage title="Expected" value={row.expected} />
        {side("Baseline", row.baseline)}
        {side("Candidate", row.candidate)}
      </div>
      {isLong && before && after && before.output !== after.output && (
        <details className={styles.disclosure}>
          <summary>How the answers differ</summary>
          <TextDiff before={before.output} after={after.output} labels={["Baseline", "Candidate"]} />
        </details>
      )}
    </Dialog>
  );
}
