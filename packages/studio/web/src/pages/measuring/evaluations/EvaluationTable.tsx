import { Columns2, TriangleAlert } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useNavigate } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { formatDollars, plural } from "@/lib/format";
import { useProject } from "@/lib/project";
import { Button, Checkbox } from "@/ui";
import styles from "../measuring.module.css";
import { Score } from "../parts";
import { WorkTable } from "../work/WorkTable";
import { comparePage, isActive } from "../work/work";

type Evaluation = Schemas["Evaluation"];

/** A score leaves out the runs that have none, so a high one may hide them. */
function Unscored({ row: { metrics, progress } }: { row: Evaluation }) {
  const count = metrics ? progress.total - metrics.passed - metrics.failed : 0;
  const text = `${plural(count, "run")} without a score`;
  return (
    count > 0 && (
      <span className={`row ${styles.caution}`} role="img" aria-label={text} title={text}>
        <TriangleAlert />
      </span>
    )
  );
}

export function EvaluationTable({ dataset, empty }: { dataset?: string; empty: ReactNode }) {
  const project = useProject();
  const navigate = useNavigate();
  const [ticked, setTicked] = useState<Evaluation[]>([]);
  const isTicked = (row: Evaluation) => ticked.some(({ id }) => id === row.id);
  const tick = (row: Evaluation) =>
    setTicked(isTicked(row) ? ticked.filter(({ id }) => id !== row.id) : [...ticked.slice(-1), row]);
  const [older, newer] = ticked.toSorted((a, b) => Date.parse(a.created) - Date.parse(b.created));
  return (
    <WorkTable<Evaluation>
      noun="evaluation"
      load={(params) => unwrap(api.GET("/api/evaluations", { params }))}
      dataset={dataset}
      empty={empty}
      tools={
        <>
          {!newer && <span className="muted small">Tick two to compare them</span>}
          <Button
            icon={Columns2}
            disabled={!newer}
            onClick={() => older && newer && navigate(project.path(comparePage(older.id, newer.id)))}
          >
            Compare
          </Button>
        </>
      }
      columns={[
        {
          header: "Score",
          minor: true,
          width: 160,
          cell: (row) =>
            isActive(row) ? (
              <span className="muted number">
                {row.progress.done} of {row.progress.total} run
              </span>
            ) : (
              <span className="row">
                <Score value={row.metrics?.score} />
                <Unscored row={row} />
              </span>
            ),
        },
        {
          header: "Cost per case",
          minor: true,
          width: 110,
          align: "right",
          cell: ({ metrics }) => (metrics?.score == null ? "–" : formatDollars(metrics.cost)),
        },
        {
          header: "Compare",
          width: 80,
          align: "right",
          cell: (row) =>
            row.metrics && (
              <Checkbox
                label={<span className="sr-only">Compare {row.name}</span>}
                checked={isTicked(row)}
                onChange={() => tick(row)}
              />
            ),
        },
      ]}
    />
  );
}
