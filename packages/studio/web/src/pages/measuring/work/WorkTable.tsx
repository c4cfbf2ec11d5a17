import { SearchX } from "lucide-react";
import type { ReactNode } from "react";
import { type PageOf, usePages } from "@/api/queries";
import { sentenceCase } from "@/lib/format";
import { useProject } from "@/lib/project";
import { useFilters } from "@/lib/useFilters";
import { Button, type Column, EmptyState, PagedTable, Select, Time } from "@/ui";
import { MockBadge } from "../../runs/RunBadges";
import { useDatasets, useWorkflows } from "../choices";
import { WorkStatus } from "./WorkPage";
import { type Controls, datasetLabel, type Work, workflowLabel } from "./work";

const NO_FILTERS = { status: "", workflow: "", dataset: "" };
const STATUSES = ["running", "paused", "stopped", "cancelled", "failed", "completed"];
const POLL_MILLISECONDS = 3000;

interface Props<T> {
  noun: Controls["noun"];
  load: (params: {
    query: { project: string; cursor?: string; status?: Work["status"]; workflow?: string; dataset?: string };
  }) => Promise<PageOf<T>>;
  /** Its results, after the columns that all kinds have. */
  columns: Column<T>[];
  /** Lists this dataset's alone. */
  dataset?: string;
  /** At the end of the toolbar. */
  tools?: ReactNode;
  empty: ReactNode;
}

export function WorkTable<T extends Work>({ noun, load, columns, dataset, tools, empty }: Props<T>) {
  const project = useProject();
  const [filters, setFilters] = useFilters(NO_FILTERS);
  const query = {
    project: project.id,
    status: (filters.status || undefined) as Work["status"] | undefined,
    workflow: filters.workflow || undefined,
    dataset: dataset ?? (filters.dataset || undefined),
  };
  const pages = usePages([`${noun}s`, "list", query], (cursor) => load({ query: { ...query, cursor } }), {
    refetchInterval: POLL_MILLISECONDS,
  });
  const [workflows, datasets] = [useWorkflows().data, useDatasets().data];
  const isFiltered = Object.values(filters).some(Boolean);
  const statuses = noun === "optimization" ? ["draft", "waiting", ...STATUSES] : STATUSES;

  const filter = (name: keyof typeof filters, options?: { id: string; name: string }[]) => (
    <Select
      aria-label={sentenceCase(name)}
      value={filters[name]}
      onChange={({ target }) => setFilters({ [name]: target.value })}
    >
      <option value="">Any {name}</option>
      {options?.map(({ id, name }) => (
        <option key={id} value={id}>
          {name}
        </option>
      ))}
    </Select>
  );
  return (
    <>
      {(isFiltered || pages.items.length > 0) && (
        <div className="toolbar">
          {filter(
            "status",
            statuses.map((id) => ({ id, name: id === "waiting" ? "Needs review" : sentenceCase(id) })),
          )}
          {filter("workflow", workflows)}
          {!dataset && filter("dataset", datasets)}
          <div className="row push">{tools}</div>
        </div>
      )}
      <PagedTable
        label={sentenceCase(`${noun}s`)}
        pages={pages}
        rowKey={(row) => row.id}
        rowLink={(row) => project.path(`${noun}s/${row.id}`)}
        columns={[
          {
            header: "Name",
            cell: (row) => (
              <>
                {row.name} {row.simulated && <MockBadge />}
              </>
            ),
          },
          { header: "Status", width: 136, cell: (row) => <WorkStatus work={row} /> },
          { header: "Workflow", minor: true, width: 140, cell: (row) => workflowLabel(row.pins.workflow) },
          { header: "Dataset", minor: true, width: 140, cell: (row) => datasetLabel(row.pins.dataset) },
          { header: "Created", minor: true, width: 110, cell: (row) => <Time value={row.created} /> },
          ...columns,
        ]}
        empty={
          isFiltered ? (
            <EmptyState
              icon={SearchX}
              tone="neutral"
              title={`No ${noun} matches`}
              actions={<Button onClick={() => setFilters(NO_FILTERS)}>Clear the filters</Button>}
            />
          ) : (
            empty
          )
        }
      />
    </>
  );
}
