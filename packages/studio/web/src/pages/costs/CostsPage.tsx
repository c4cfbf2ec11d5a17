import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Coins, MessagesSquare } from "lucide-react";
import { api, type Schemas, unwrap } from "@/api/client";
import { formatDollars, formatNumber, formatTokens, plural, sentenceCase } from "@/lib/format";
import { useProject } from "@/lib/project";
import { useFilters } from "@/lib/useFilters";
import { Card, type Column, EmptyState, LinkButton, Loaded, Notice, Page, Select, Stat, Stats, Table } from "@/ui";
import { SeriesChart } from "@/ui/charts";
import { WorkflowFilter } from "../runs/choices";
import { formatSpend, MEASURES, type Measure, overTime } from "./series";

type Report = Schemas["UsageReport"];

const PERIODS = new Map([
  ["1", "Last 24 hours"],
  ["7", "Last 7 days"],
  ["30", "Last 30 days"],
  ["90", "Last 90 days"],
]);
const MOST_ROWS = 50;

function Breakdown({ report, by, measure }: { report: Report; by: "agent" | "model" | "workflow"; measure: Measure }) {
  const project = useProject();
  const amount = MEASURES[measure];
  const rows = report[`by_${by}`].toSorted((a, b) => amount(b) - amount(a));
  const chart = by === "workflow" ? undefined : overTime(report, by, measure);
  const columns: Column<Schemas["NamedSpend"]>[] = [
    { header: sentenceCase(by), cell: (row) => row.name },
    { header: "Calls", align: "right", width: 80, cell: (row) => formatNumber(row.calls) },
    { header: "Tokens", align: "right", width: 90, cell: (row) => formatTokens(MEASURES.tokens(row)) },
    { header: "Cost", align: "right", width: 150, cell: formatSpend },
  ];
  const note = (index: number) => {
    const count = measure === "cost" && chart?.unpriced[index];
    return count ? <span className="muted">and {plural(count, "call")} of unknown cost</span> : null;
  };
  return (
    <Card title={`By ${by}`} flush>
      {chart && chart.series.length > 0 && (
        <div style={{ padding: 16, borderBottom: "1px solid var(--border)" }}>
          <SeriesChart
            kind="stacked"
            label={`${sentenceCase(measure)} over time, by ${by}`}
            categories={chart.categories}
            series={chart.series}
            format={measure === "cost" ? formatDollars : formatTokens}
            note={note}
          />
        </div>
      )}
      <Table
        label={rows.length > MOST_ROWS ? `The ${MOST_ROWS} largest, by ${by}` : `By ${by}`}
        rows={rows.slice(0, MOST_ROWS)}
        columns={columns}
        rowKey={(row) => row.name}
        rowLink={
          by === "model"
            ? undefined
            : (row) => project.path(`runs?${new URLSearchParams({ [by]: row.name, mode: "live" })}`)
        }
      />
      {rows.length > MOST_ROWS && (
        <p className="muted small" style={{ padding: "8px 16px" }}>
          And {formatNumber(rows.length - MOST_ROWS)} smaller ones.
        </p>
      )}
    </Card>
  );
}

function Spending({ report, measure }: { report: Report; measure: Measure }) {
  const { total } = report;
  const unpriced = report.by_model.filter((model) => model.unpriced_calls).map((model) => model.name);
  const partly = total.unpriced_calls > 0 && total.unpriced_calls < total.calls;
  return (
    <>
      <Stats>
        <Stat label={partly ? "Known cost" : "Cost"} value={partly ? formatDollars(total.cost) : formatSpend(total)} />
        <Stat label="Model calls" value={formatNumber(total.calls)} />
        <Stat label="Tokens in" value={formatTokens(total.input_tokens)} />
        <Stat label="Tokens out" value={formatTokens(total.output_tokens)} />
      </Stats>
      {total.unpriced_calls > 0 && (
        <Notice tone="warning">
          The cost of {plural(total.unpriced_calls, "call")} is unknown, because there is no price for{" "}
          {unpriced.slice(0, 5).join(", ")}
          {unpriced.length > 5 && " and others"}. Give its provider a <code>price</code> to count later calls.
        </Notice>
      )}
      <div className="grid" style={{ ["--column" as string]: "440px" }}>
        <Breakdown report={report} by="agent" measure={measure} />
        <Breakdown report={report} by="model" measure={measure} />
      </div>
      <Breakdown report={report} by="workflow" measure={measure} />
      <p className="muted small">Mock runs are left out.{report.interval === "day" && " Days are in UTC."}</p>
    </>
  );
}

export default function CostsPage() {
  const project = useProject();
  const [filters, change] = useFilters({ days: "30", workflow: "", show: "" });
  const days = PERIODS.has(filters.days) ? Number(filters.days) : 30;
  const usage = useQuery({
    queryKey: ["usage", "costs", project.id, days, filters.workflow],
    queryFn: ({ signal }) => {
      const [interval, step, count] =
        days === 1 ? (["hour", 3_600_000, 24] as const) : (["day", 86_400_000, days] as const);
      const since = new Date((Math.floor(Date.now() / step) - count + 1) * step).toISOString();
      const query = { project: project.id, interval, since, workflow: filters.workflow || undefined };
      return unwrap(api.GET("/api/usage", { params: { query }, signal }));
    },
    placeholderData: keepPreviousData,
    refetchInterval: 30_000,
  });
  // With no prices at all, a chart of cost would be empty.
  const usual = usage.data?.total.calls && !usage.data.total.cost ? "tokens" : "cost";
  const measure = Object.hasOwn(MEASURES, filters.show) ? (filters.show as Measure) : usual;

  const actions = (
    <div className="toolbar">
      <WorkflowFilter value={filters.workflow} onChange={(workflow) => change({ workflow })} />
      <Select aria-label="Period" value={days} onChange={(event) => change({ days: event.target.value })}>
        {[...PERIODS].map(([value, label]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
      </Select>
      <Select aria-label="Chart" value={measure} onChange={(event) => change({ show: event.target.value })}>
        {Object.keys(MEASURES).map((name) => (
          <option key={name} value={name}>
            {sentenceCase(name)}
          </option>
        ))}
      </Select>
    </div>
  );
  return (
    <Page title="Costs" actions={actions}>
      <Loaded query={usage}>
        {(report) =>
          report.total.calls > 0 ? (
            <Spending report={report} measure={measure} />
          ) : (
            <EmptyState
              icon={Coins}
              title="Nothing spent in this period"
              actions={
                <LinkButton variant="primary" icon={MessagesSquare} to={project.path("simulate?mode=live")}>
                  Run a workflow live
                </LinkButton>
              }
            >
              Each live model call is counted here, by agent and by model. Mock runs cost nothing, and are left out.
            </EmptyState>
          )
        }
      </Loaded>
    </Page>
  );
}
