import { ChevronLeft, ChevronRight, ListChecks } from "lucide-react";
import { useState } from "react";
import { api, type Schemas, unwrap } from "@/api/client";
import { usePages } from "@/api/queries";
import { formatDuration, formatNumber, formatPercent } from "@/lib/format";
import { useFilters } from "@/lib/useFilters";
import { Button, Dialog, EmptyState, PagedTable, StatusBadge } from "@/ui";
import { Chips, Passage } from "../parts";
import { asText } from "../values";
import { CaseEvidence, type Result } from "./CaseEvidence";

interface Props {
  evaluation_id: string;
  counts: Schemas["Metrics"] | Schemas["WorkProgress"];
  isLive?: boolean;
}

const idOf = (row: Result) => `${row.repeat}:${row.key}`;
const SHOWN_CHARS = 200;

export function CaseResults({ evaluation_id, counts, isLive = false }: Props) {
  const [{ status }, setFilters] = useFilters({ status: "" });
  const [opened, open] = useState<Result>();
  const pages = usePages(
    ["evaluation", evaluation_id, "cases", status, isLive],
    (cursor, signal) => {
      const query = { cursor, status: (status || undefined) as Result["status"] | undefined };
      return unwrap(
        api.GET("/api/evaluations/{evaluation_id}/cases", { params: { path: { evaluation_id }, query }, signal }),
      );
    },
    { refetchInterval: isLive && 2000 },
  );
  const { passed, failed, errors, skipped } = counts;
  const at = opened ? pages.items.findIndex((row) => idOf(row) === idOf(opened)) : -1;
  const [previous, next] = [pages.items[at - 1], pages.items[at + 1]];
  return (
    <>
      <Chips
        label="Verdict"
        value={status}
        onChange={(status) => setFilters({ status })}
        options={[
          { id: "", label: "All", count: passed + failed + errors + skipped },
          { id: "failed", label: "Failed", count: failed },
          { id: "error", label: "Errors", count: errors },
          { id: "skipped", label: "Skipped", count: skipped },
          { id: "passed", label: "Passed", count: passed },
        ]}
      />
      <PagedTable
        label="Results"
        pages={pages}
        rowKey={idOf}
        onRowClick={open}
        columns={[
          { header: "Input", cell: (row) => row.input.slice(0, SHOWN_CHARS) || row.key },
          { header: "Verdict", width: 110, cell: (row) => <StatusBadge status={row.status} /> },
          {
            header: "Answer",
            minor: true,
            cell: (row) => row.output.slice(0, SHOWN_CHARS) || <span className="muted">{row.reason}</span>,
          },
          { header: "Expected", minor: true, cell: (row) => asText(row.expected).slice(0, SHOWN_CHARS) },
          { header: "Score", minor: true, width: 80, align: "right", cell: (row) => formatPercent(row.score) },
          { header: "Tokens", minor: true, width: 80, align: "right", cell: (row) => formatNumber(row.tokens) },
          { header: "Latency", minor: true, width: 90, align: "right", cell: (row) => formatDuration(row.seconds) },
        ]}
        empty={
          <EmptyState icon={ListChecks} tone="neutral" title={status ? "No case has this verdict" : "No results yet"}>
            {isLive && "They appear here as the cases finish."}
          </EmptyState>
        }
      />
      {opened && (
        <Dialog
          wide
          title={`Case ${opened.key}${opened.repeat ? `, run ${opened.repeat + 1}` : ""}`}
          onClose={() => open(undefined)}
          footer={
            <>
              <Button icon={ChevronLeft} disabled={!previous} onClick={() => open(previous)}>
                Previous
              </Button>
              <Button disabled={!next} onClick={() => open(next)}>
                Next <ChevronRight />
              </Button>
            </>
          }
        >
          <div className="grid">
            <Passage title="Input" value={opened.input} />
            <Passage title="Expected" value={opened.expected} />
          </div>
          <CaseEvidence result={opened} />
        </Dialog>
      )}
    </>
  );
}
