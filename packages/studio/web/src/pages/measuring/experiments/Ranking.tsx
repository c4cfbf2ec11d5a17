import { Columns2, Trophy } from "lucide-react";
import type { Schemas } from "@/api/client";
import { formatDollars, formatDuration } from "@/lib/format";
import { useProject } from "@/lib/project";
import { Badge, LinkButton, Table } from "@/ui";
import { describeInterval } from "../evaluations/Verdict";
import { Score } from "../parts";
import { formatP, points } from "../values";
import { comparePage } from "../work/work";

import { ArmValues } from "./ArmValues";

type Arm = Schemas["Arm"];

function Evidence({ arm }: { arm: Arm }) {
  const { comparison, p_value, violations, stopped_early } = arm;
  const notes = [
    comparison && `${comparison.improvements} won, ${comparison.regressions} lost`,
    p_value !== null && formatP(p_value),
  ];
  return (
    <>
      <div>{notes.filter(Boolean).join(" · ") || <span className="muted">–</span>}</div>
      {stopped_early && <div className="muted small">Stopped early: plainly no better</div>}
      {violations.map((text) => (
        <div key={text} className="field-error">
          {text}
        </div>
      ))}
    </>
  );
}

export function Ranking({
  experiment,
  onOpen,
}: {
  experiment: Schemas["ExperimentDetail"];
  onOpen: (name: string) => void;
}) {
  const project = useProject();
  const { ranking, winner, status } = experiment;
  return (
    <Table
      label="Ranking"
      rows={ranking}
      rowKey={(arm) => arm.name}
      onRowClick={(arm) => onOpen(arm.name)}
      columns={[
        {
          header: "Contestant",
          cell: (arm) => (
            <span className="prewrap">
              {status === "completed" && <span className="muted number">{ranking.indexOf(arm) + 1}. </span>}
              {arm.name}{" "}
              {arm.name === winner && (
                <Badge tone="success" icon={Trophy}>
                  Winner
                </Badge>
              )}
              <ArmValues name={arm.name} space={experiment.request.space} />
            </span>
          ),
        },
        { header: "Score", width: 136, cell: (arm) => <Score value={arm.metrics.score} /> },
        {
          header: "Against the baseline",
          width: 170,
          cell: ({ comparison }) =>
            comparison?.score ? (
              <>
                <div className="number">{points(comparison.score.difference)} points</div>
                <div className="muted small">{describeInterval(comparison.score)}</div>
              </>
            ) : (
              <span className="muted">–</span>
            ),
        },
        { header: "Evidence", width: 210, cell: (arm) => <Evidence arm={arm} /> },
        { header: "Cost per case", width: 110, align: "right", cell: ({ metrics }) => formatDollars(metrics.cost) },
        { header: "Latency", width: 90, align: "right", cell: ({ metrics }) => formatDuration(metrics.seconds) },
        {
          header: "Actions",
          hideHeader: true,
          width: 110,
          cell: ({ name, comparison }) =>
            comparison && (
              <LinkButton
                size="sm"
                icon={Columns2}
                aria-label={`Compare ${name}`}
                to={project.path(comparePage(comparison.baseline, comparison.candidate))}
              >
                Compare
              </LinkButton>
            ),
        },
      ]}
    />
  );
}
