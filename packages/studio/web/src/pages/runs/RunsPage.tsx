import type { InfiniteData } from "@tanstack/react-query";
import { ArrowUp, ListTree, MessagesSquare, SearchX, X } from "lucide-react";
import { useState } from "react";
import { api, unwrap } from "@/api/client";
import { type PageOf, queryClient, usePages } from "@/api/queries";
import { formatDollars, formatDuration, formatNumber, formatTokens, sentenceCase } from "@/lib/format";
import { useProject } from "@/lib/project";
import { useFilters } from "@/lib/useFilters";
import { Button, type Column, EmptyState, LinkButton, Page, PagedTable, SearchInput, Select, Time } from "@/ui";
import { StatusFilter, WorkflowFilter } from "./choices";
import { useRunChanges } from "./events";
import { Connection, RunMarks, RunStatus } from "./RunBadges";
import { type RunSummary, runPage, STATUSES, tokensOf } from "./run";

const NO_FILTERS = {
  q: "",
  status: "",
  workflow: "",
  mode: "",
  days: "",
  agent: "",
  thread: "",
  version: "",
  source: "",
  evaluation: "",
};
/** These come from links on other pages. */
const LINKED = ["agent", "thread", "version", "source", "evaluation"] as const;

const COLUMNS: Column<RunSummary>[] = [
  { header: "Input", cell: (run) => run.title || run.id },
  { header: "Status", width: 118, cell: (run) => <RunStatus run={run} /> },
  {
    header: "Workflow",
    minor: true,
    width: 196,
    cell: (run) => (
      <span className="row">
        <span className="truncate">{run.workflow}</span>
        {run.version && <span className="muted small">v{run.version}</span>}
        <RunMarks run={run} />
      </span>
    ),
  },
  { header: "Steps", minor: true, width: 68, align: "right", cell: (run) => formatNumber(run.step_count) },
  { header: "Tokens", minor: true, width: 80, align: "right", cell: (run) => formatTokens(tokensOf(run.usage)) },
  {
    header: "Cost",
    minor: true,
    width: 112,
    align: "right",
    cell: (run) => (run.simulated ? "–" : formatDollars(run.usage.cost)),
  },
  { header: "Latency", minor: true, width: 96, align: "right", cell: (run) => formatDuration(run.duration_seconds) },
  { header: "Started", minor: true, width: 112, align: "right", cell: (run) => <Time value={run.created} /> },
];

export default function RunsPage() {
  const project = useProject();
  const [filters, change] = useFilters(NO_FILTERS);
  const [resets, setResets] = useState(0);
  const queryKey = ["runs", "history", project.id, filters, resets];
  const pages = usePages(
    queryKey,
    (cursor, signal) => {
      const { status, mode, days, ...texts } = filters;
      const query = {
        ...Object.fromEntries(Object.entries(texts).filter(([, value]) => value)),
        status: STATUSES.filter((each) => each === status),
        simulated: mode ? mode === "mock" : undefined,
        since: Number(days) ? new Date(Date.now() - Number(days) * 86_400_000).toISOString() : undefined,
      };
      return unwrap(
        api.GET("/api/runs", { params: { query: { ...query, project: project.id, cursor, limit: 100 } }, signal }),
      );
    },
    // Loading again would read every page that was scrolled through.
    { gcTime: 0, refetchOnWindowFocus: false },
  );

  const [newest, setNewest] = useState(0);
  const deep = (pages.data?.pages.length ?? 0) > 1;
  const connected = useRunChanges(project.id, (runs) => {
    if (!deep) return void queryClient.invalidateQueries({ queryKey }, { cancelRefetch: false });
    // Further down, rows change in place and new ones wait, so that nothing moves under the reader.
    const changed = new Map(runs.map((run) => [run.id, run]));
    const patch = (page: PageOf<RunSummary>) =>
      page.items.some((run) => changed.has(run.id))
        ? { ...page, items: page.items.map((run) => changed.get(run.id) ?? run) }
        : page;
    queryClient.setQueryData<InfiniteData<PageOf<RunSummary>>>(
      queryKey,
      (old) => old && { ...old, pages: old.pages.map(patch) },
    );
    setNewest((old) => Math.max(old, ...runs.map((run) => Date.parse(run.created))));
  });

  const filtered = Object.values(filters).some(Boolean);
  const rowLink = (run: RunSummary) => project.path(runPage(run.id));
  const choice = (name: keyof typeof filters, label: string, options: [string, string][]) => (
    <Select aria-label={label} value={filters[name]} onChange={(event) => change({ [name]: event.target.value })}>
      {options.map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </Select>
  );
  const empty = filtered ? (
    <EmptyState
      icon={SearchX}
      tone="neutral"
      title="No run matches"
      actions={<Button onClick={() => change(NO_FILTERS)}>Clear the filters</Button>}
    >
      A search matches the beginning of a run’s input or id.
    </EmptyState>
  ) : (
    <EmptyState
      icon={ListTree}
      title="No runs yet"
      actions={
        <LinkButton variant="primary" icon={MessagesSquare} to={project.path("simulate")}>
          Try a workflow
        </LinkButton>
      }
    >
      Runs from here, the API and <code>stretto run</code> appear as they start, each with its steps and its cost.
    </EmptyState>
  );

  return (
    <Page title="Runs" layout="fill" meta={<Connection connected={connected} />}>
      {(filtered || pages.items.length > 0) && (
        <div className="toolbar">
          <SearchInput
            label="Input or id begins with"
            value={filters.q}
            onChange={(q) => change({ q: q.slice(0, 200) })}
          />
          <StatusFilter value={filters.status} onChange={(status) => change({ status })} />
          <WorkflowFilter value={filters.workflow} onChange={(workflow) => change({ workflow })} />
          {choice("mode", "Mode", [
            ["", "Live and mock"],
            ["live", "Live"],
            ["mock", "Mock"],
          ])}
          {choice("days", "Period", [
            ["", "Any time"],
            ["1", "Last 24 hours"],
            ["7", "Last 7 days"],
            ["30", "Last 30 days"],
          ])}
          {LINKED.filter((name) => filters[name]).map((name) => (
            <Button key={name} icon={X} title="Remove this filter" onClick={() => change({ [name]: "" })}>
              {sentenceCase(name)}: {filters[name].slice(0, 24)}
            </Button>
          ))}
          {deep && newest > Date.parse(pages.items[0]?.created ?? "") && (
            <Button className="push" variant="primary" icon={ArrowUp} onClick={() => setResets(resets + 1)}>
              Show new runs
            </Button>
          )}
        </div>
      )}
      <PagedTable
        key={JSON.stringify(queryKey)}
        label="Runs"
        pages={pages}
        columns={COLUMNS}
        rowKey={(run) => run.id}
        rowLink={rowLink}
        empty={empty}
      />
    </Page>
  );
}
