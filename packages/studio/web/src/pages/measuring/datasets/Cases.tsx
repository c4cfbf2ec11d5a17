import { FileUp, Plus, Rows3, SearchX, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAction, usePages } from "@/api/queries";
import { useProject } from "@/lib/project";
import { useFilters } from "@/lib/useFilters";
import { Button, type Column, confirm, EmptyState, IconButton, PagedTable, SearchInput, Select } from "@/ui";
import { useDatasetVersions } from "../choices";
import { asText, SPLITS } from "../values";
import { type Case, CaseDialog, CaseView } from "./CaseDialog";
import { ImportDialog } from "./dialogs";

const COLUMNS: Column<Case>[] = [
  { header: "Input", cell: (row) => row.input.slice(0, 300) },
  { header: "Expected", cell: (row) => asText(row.expected).slice(0, 300) },
  {
    header: "Split",
    minor: true,
    width: 110,
    cell: (row) => (row.split ? SPLITS[row.split] : <span className="muted">Automatic</span>),
  },
  { header: "Key", minor: true, width: 160, cell: (row) => <code className="muted">{row.key}</code> },
];

export function Cases({ dataset }: { dataset: Schemas["Dataset"] }) {
  const [{ search, version }, setFilters] = useFilters({ search: "", version: "" });
  const editable = useProject().canRun && !version;
  const [dialog, open] = useState<Case | "add" | "import">();
  const close = () => open(undefined);
  const dataset_id = dataset.id;
  const versions = useDatasetVersions(dataset_id).data ?? [];
  const pages = usePages(["dataset", dataset_id, "cases", version, search], (cursor, signal) => {
    const query = { cursor, search, version: Number(version) || undefined, limit: 200 };
    return unwrap(api.GET("/api/datasets/{dataset_id}/cases", { params: { path: { dataset_id }, query }, signal }));
  });
  const remove = useAction((case_id: number) =>
    unwrap(api.DELETE("/api/datasets/{dataset_id}/cases/{case_id}", { params: { path: { dataset_id, case_id } } })),
  );
  async function askToRemove(row: Case) {
    const message = "It leaves the working set. Published versions keep it.";
    if (await confirm({ title: "Delete this case?", message, action: "Delete", danger: true })) remove.mutate(row.id);
  }
  const deletion: Column<Case> = {
    header: "Actions",
    hideHeader: true,
    width: 52,
    cell: (row) => (
      <IconButton icon={Trash2} size="sm" label={`Delete case ${row.key}`} onClick={() => askToRemove(row)} />
    ),
  };
  const isBlank = !version && dataset.cases === 0;
  const adding = editable && (
    <>
      <Button icon={FileUp} onClick={() => open("import")}>
        Import
      </Button>
      <Button icon={Plus} onClick={() => open("add")}>
        Add case
      </Button>
    </>
  );
  return (
    <>
      {(!isBlank || versions.length > 0) && (
        <div className="toolbar">
          <SearchInput label="Search the cases" value={search} onChange={(search) => setFilters({ search })} />
          <Select aria-label="Version" value={version} onChange={({ target }) => setFilters({ version: target.value })}>
            <option value="">Working set</option>
            {versions.map(({ number }) => (
              <option key={number} value={number}>
                Version {number}
              </option>
            ))}
          </Select>
          <div className="row push">
            {version ? <span className="muted">A published version never changes.</span> : !isBlank && adding}
          </div>
        </div>
      )}
      <PagedTable
        label="Cases"
        pages={pages}
        rowKey={(row) => row.id}
        onRowClick={open}
        columns={editable ? [...COLUMNS, deletion] : COLUMNS}
        empty={
          search ? (
            <EmptyState icon={SearchX} tone="neutral" title="No case matches">
              The search covers keys, inputs and expected answers.
            </EmptyState>
          ) : (
            <EmptyState icon={Rows3} title="No cases yet" actions={adding}>
              Each case is an input, with the answer you expect if there is one. A run’s page can add it here too.
            </EmptyState>
          )
        }
      />
      {dialog === "import" && <ImportDialog dataset={dataset} onClose={close} />}
      {dialog === "add" && <CaseDialog dataset_id={dataset_id} onClose={close} />}
      {typeof dialog === "object" &&
        (editable ? (
          <CaseDialog dataset_id={dataset_id} existing={dialog} onClose={close} />
        ) : (
          <CaseView shown={dialog} onClose={close} />
        ))}
    </>
  );
}
