import { Database, Package, Plus } from "lucide-react";
import { useState } from "react";
import { api, unwrap } from "@/api/client";
import { usePages } from "@/api/queries";
import { formatNumber } from "@/lib/format";
import { useProject } from "@/lib/project";
import { Button, EmptyState, Page, PagedTable, Time, VersionBadge } from "@/ui";
import { BundleDialog, NewDatasetDialog } from "./dialogs";

export default function DatasetsPage() {
  const project = useProject();
  const [dialog, open] = useState<"new" | "bundle">();
  const pages = usePages(["datasets", "list", project.id], (cursor, signal) =>
    unwrap(api.GET("/api/datasets", { params: { query: { project: project.id, cursor } }, signal })),
  );
  const actions = project.canRun && (
    <>
      <Button icon={Package} onClick={() => open("bundle")}>
        Add a bundle
      </Button>
      <Button variant="primary" icon={Plus} onClick={() => open("new")}>
        New dataset
      </Button>
    </>
  );
  return (
    <Page title="Datasets" layout="fill" actions={actions}>
      <PagedTable
        label="Datasets"
        pages={pages}
        rowKey={(row) => row.id}
        rowLink={(row) => project.path(`datasets/${row.id}`)}
        columns={[
          { header: "Name", cell: (row) => row.name },
          { header: "Description", minor: true, cell: (row) => <span className="muted">{row.description}</span> },
          { header: "Cases", width: 90, align: "right", cell: (row) => formatNumber(row.cases) },
          { header: "Version", width: 140, cell: (row) => <VersionBadge of={{ ...row, changed: row.edited }} /> },
          { header: "Updated", minor: true, width: 130, cell: (row) => <Time value={row.updated} /> },
        ]}
        empty={
          <EmptyState icon={Database} title="No datasets yet" actions={actions}>
            A dataset holds the cases that a workflow is tested on: inputs, and the answers you expect. Import a file,
            type them in, or add them from runs.
          </EmptyState>
        }
      />
      {dialog === "new" && <NewDatasetDialog onClose={() => open(undefined)} />}
      {dialog === "bundle" && <BundleDialog onClose={() => open(undefined)} />}
    </Page>
  );
}
