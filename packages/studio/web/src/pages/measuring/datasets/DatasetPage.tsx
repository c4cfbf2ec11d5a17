import { useQuery } from "@tanstack/react-query";
import { Download, History, ListChecks, Pencil, Play, Trash2, Upload } from "lucide-react";
import { useState } from "react";
import { useNavigate, useParams } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { formatNumber } from "@/lib/format";
import { useProject } from "@/lib/project";
import { useFilters } from "@/lib/useFilters";
import {
  Button,
  confirm,
  EmptyState,
  LinkButton,
  Loaded,
  Menu,
  Page,
  Table,
  Tabs,
  Time,
  toast,
  VersionBadge,
} from "@/ui";
import { useDatasetVersions } from "../choices";
import { EvaluationTable } from "../evaluations/EvaluationTable";
import { SPLITS, saveFile } from "../values";
import { Cases } from "./Cases";
import { RenameDatasetDialog } from "./dialogs";

const FORMATS = [
  ["csv", "CSV"],
  ["tsv", "TSV"],
  ["jsonl", "JSON Lines"],
  ["json", "JSON"],
  ["yaml", "YAML"],
] as const;

export default function DatasetPage() {
  const project = useProject();
  const dataset_id = useParams().id ?? "";
  const [{ tab }, setFilters] = useFilters({ tab: "cases" });
  const query = useQuery({
    queryKey: ["dataset", dataset_id],
    queryFn: () => unwrap(api.GET("/api/datasets/{dataset_id}", { params: { path: { dataset_id } } })),
  });
  const versions = useDatasetVersions(query.data?.id ?? "");
  return (
    <Page
      title={query.data?.name ?? "Dataset"}
      layout="fill"
      breadcrumbs={[{ label: "Datasets", to: project.path("datasets") }]}
      description={query.data?.description}
      meta={query.data && <VersionBadge of={{ ...query.data, changed: query.data.edited }} />}
      actions={query.data && <Actions dataset={query.data} />}
    >
      <Loaded query={query}>
        {(dataset) => (
          <Tabs
            label="Dataset"
            value={tab}
            onChange={(tab) => setFilters({ tab })}
            tabs={[
              { id: "cases", label: "Cases", count: dataset.cases },
              { id: "versions", label: "Versions", count: versions.data?.length },
              { id: "evaluations", label: "Evaluations" },
            ]}
          >
            {tab === "versions" ? (
              <Loaded query={versions}>{(rows) => <Versions rows={rows} />}</Loaded>
            ) : tab === "evaluations" ? (
              <EvaluationTable
                dataset={dataset.id}
                empty={
                  <EmptyState icon={ListChecks} title="Not evaluated yet">
                    Every evaluation on this dataset will be listed here, to compare.
                  </EmptyState>
                }
              />
            ) : (
              <Cases dataset={dataset} />
            )}
          </Tabs>
        )}
      </Loaded>
    </Page>
  );
}

function Actions({ dataset }: { dataset: Schemas["Dataset"] }) {
  const project = useProject();
  const navigate = useNavigate();
  const [{ version }] = useFilters({ version: "" });
  const [renaming, setRenaming] = useState(false);
  const path = { dataset_id: dataset.id };
  const publish = useAction(() => unwrap(api.POST("/api/datasets/{dataset_id}/versions", { params: { path } })), {
    onSuccess: ({ number }) => toast(`Published as version ${number}.`),
  });
  const save = useAction(
    (format: (typeof FORMATS)[number][0]) => {
      const query = { format, version: Number(version) || undefined };
      return saveFile(api.GET("/api/datasets/{dataset_id}/export", { params: { path, query }, parseAs: "text" }));
    },
    { refresh: [] },
  );
  const remove = useAction(() => unwrap(api.DELETE("/api/datasets/{dataset_id}", { params: { path } })), {
    onSuccess: () => navigate(project.path("datasets")),
    refresh: [["datasets"]],
  });
  async function askToRemove() {
    const message = "Its cases and all its versions are erased.";
    if (await confirm({ title: `Delete ${dataset.name}?`, message, action: "Delete", danger: true })) remove.mutate();
  }
  const hasCases = dataset.cases > 0 || Boolean(version);
  const evaluate = new URLSearchParams({ dataset: dataset.id, ...(version && { dataset_version: version }) });
  return (
    <>
      {hasCases && (
        <Menu label="Export" items={FORMATS.map(([format, label]) => ({ label, onSelect: () => save.mutate(format) }))}>
          <Download /> Export
        </Menu>
      )}
      {project.canRun && (
        <>
          {dataset.cases > 0 && !version && (dataset.edited || dataset.version === null) && (
            <Button icon={Upload} busy={publish.isPending} onClick={() => publish.mutate()}>
              Publish
            </Button>
          )}
          {hasCases && (
            <LinkButton variant="primary" icon={Play} to={project.path(`evaluations/new?${evaluate}`)}>
              Evaluate
            </LinkButton>
          )}
          <Menu
            label="More actions"
            items={[
              { label: "Rename", icon: Pencil, onSelect: () => setRenaming(true) },
              { label: "Delete", icon: Trash2, danger: true, onSelect: askToRemove },
            ]}
          />
        </>
      )}
      {renaming && <RenameDatasetDialog dataset={dataset} onClose={() => setRenaming(false)} />}
    </>
  );
}

function Versions({ rows }: { rows: Schemas["DatasetVersion"][] }) {
  type Row = (typeof rows)[number];
  return (
    <Table
      label="Versions"
      rows={rows}
      rowKey={(row) => row.id}
      rowLink={(row) => `?version=${row.number}`}
      columns={[
        { header: "Version", cell: (row) => `Version ${row.number}` },
        { header: "Cases", align: "right", cell: (row) => formatNumber(row.cases) },
        ...Object.entries(SPLITS).map(([split, header]) => ({
          header,
          align: "right" as const,
          cell: (row: Row) => formatNumber(row.splits[split] ?? 0),
        })),
        { header: "Hash", cell: (row) => <code className="muted">{row.hash.slice(0, 12)}</code> },
        { header: "By", cell: (row) => row.created_by },
        { header: "Published", cell: (row) => <Time value={row.created} /> },
      ]}
      empty={
        <EmptyState icon={History} title="No versions yet">
          Publishing freezes the cases as they are. Starting an evaluation does that too.
        </EmptyState>
      }
    />
  );
}
