import type { Schemas } from "@/api/client";
import { StatusBadge } from "./Badge";
import { Table } from "./Table";

/** What is wrong with a blueprint, and where. */
export function Issues({ issues }: { issues: Schemas["Issue"][] }) {
  if (issues.length === 0) return null;
  return (
    <Table
      label="Problems"
      rows={issues}
      rowKey={(issue) => `${issue.path} ${issue.line} ${issue.message}`}
      columns={[
        { header: "Severity", width: 110, cell: (issue) => <StatusBadge status={issue.severity} /> },
        {
          header: "Place",
          cell: (issue) => (
            <>
              <code>{issue.path}</code> {issue.line > 0 && <span className="muted">line {issue.line}</span>}
            </>
          ),
        },
        { header: "Problem", cell: (issue) => issue.message },
      ]}
    />
  );
}
