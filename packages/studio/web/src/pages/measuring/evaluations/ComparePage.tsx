import { useQuery } from "@tanstack/react-query";
import { ArrowLeftRight, Columns2 } from "lucide-react";
import { api, type Schemas, unwrap } from "@/api/client";
import { formatAgo, formatPercent } from "@/lib/format";
import { useProject } from "@/lib/project";
import { useFilters } from "@/lib/useFilters";
import { EmptyState, Field, IconButton, LinkButton, Loaded, Page, Select, Table } from "@/ui";
import styles from "../measuring.module.css";
import { workflowLabel } from "../work/work";
import { ComparisonGrid } from "./ComparisonGrid";
import { Changes, Verdict } from "./Verdict";

const MOST_CHOICES = 200;

export default function ComparePage() {
  const project = useProject();
  const [chosen, choose] = useFilters({ baseline: "", candidate: "" });
  const isChosen = Boolean(chosen.baseline && chosen.candidate);
  const comparison = useQuery({
    queryKey: ["comparison", chosen],
    queryFn: () => unwrap(api.GET("/api/evaluations/compare", { params: { query: chosen } })),
    enabled: isChosen,
  });
  const recent = useQuery({
    queryKey: ["evaluations", "recent", project.id],
    queryFn: () =>
      unwrap(api.GET("/api/evaluations", { params: { query: { project: project.id, limit: MOST_CHOICES } } })),
  });
  const scored = recent.data?.items.filter(({ metrics }) => metrics) ?? [];

  function side(role: "baseline" | "candidate", label: string, otherId: string) {
    const id = chosen[role];
    const dataset = scored.find((each) => each.id === otherId)?.pins.dataset.id;
    const options = scored.filter(
      (each) => each.id === id || (each.id !== otherId && (!dataset || each.pins.dataset.id === dataset)),
    );
    return (
      <Field label={label}>
        <Select value={id} onChange={({ target }) => choose({ [role]: target.value }, { push: true })}>
          <option value="">Choose…</option>
          {/* A contestant of an experiment or an optimization is no evaluation of its own. */}
          {id && !options.some((each) => each.id === id) && (
            <option value={id}>{comparison.data?.[`${role}_side`].name ?? id}</option>
          )}
          {options.map(({ id, name, pins, created }) => (
            <option key={id} value={id}>
              {name} · {workflowLabel(pins.workflow)} · {formatAgo(created)}
            </option>
          ))}
        </Select>
      </Field>
    );
  }
  const again = project.canRun && (
    <LinkButton
      to={project.path(`evaluations/new${chosen.candidate && `?from=${encodeURIComponent(chosen.candidate)}`}`)}
    >
      Run another evaluation
    </LinkButton>
  );
  return (
    <Page title="Compare" breadcrumbs={[{ label: "Evaluations", to: project.path("evaluations") }]}>
      <div className={styles.line}>
        {side("baseline", "Baseline", chosen.candidate)}
        <IconButton
          icon={ArrowLeftRight}
          label="Swap the two"
          onClick={() => choose({ baseline: chosen.candidate, candidate: chosen.baseline })}
        />
        {side("candidate", "Candidate", chosen.baseline)}
      </div>
      {isChosen ? (
        <Loaded query={comparison}>
          {(found) => (
            <>
              <Verdict comparison={found} />
              <Changes comparison={found} />
              {found.paths.length > 1 && <Paths paths={found.paths} />}
              <ComparisonGrid comparison={found} />
            </>
          )}
        </Loaded>
      ) : (
        <EmptyState icon={Columns2} title="Choose two evaluations" actions={again}>
          They must be of the same dataset. Their answers are shown side by side, with the regressions first.
        </EmptyState>
      )}
    </Page>
  );
}

function Paths({ paths }: { paths: Schemas["PathResult"][] }) {
  return (
    <details className={styles.disclosure}>
      <summary>By the path that the candidate took</summary>
      <Table
        label="Paths"
        rows={paths}
        rowKey={(row) => row.path.join()}
        columns={[
          { header: "Path", cell: (row) => row.path.join(" → ") },
          { header: "Cases", align: "right", cell: (row) => row.cases },
          { header: "Improved", align: "right", cell: (row) => row.wins },
          { header: "Regressed", align: "right", cell: (row) => row.losses },
          { header: "Baseline", align: "right", cell: (row) => formatPercent(row.baseline) },
          { header: "Candidate", align: "right", cell: (row) => formatPercent(row.candidate) },
        ]}
      />
    </details>
  );
}
