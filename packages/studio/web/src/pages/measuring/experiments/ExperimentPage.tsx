import { useQuery } from "@tanstack/react-query";
import { Download, FileText, FlaskConical } from "lucide-react";
import { useState } from "react";
import { useParams } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { useFilters } from "@/lib/useFilters";
import { Button, Checkbox, EmptyState, Field, Notice, Select, Table, Tabs } from "@/ui";
import { CaseResults } from "../evaluations/CaseResults";
import { describeObjective } from "../setup/describe";
import { saveFile } from "../values";
import { CostQuality } from "../work/CostQuality";
import { PromotionCard } from "../work/PromotionCard";
import { WorkActions } from "../work/WorkActions";
import { WorkDetails, WorkPage } from "../work/WorkPage";
import { experimentArtifact, experimentControls, whileActive } from "../work/work";
import { Ranking } from "./Ranking";

type Experiment = Schemas["ExperimentDetail"];

const ARTIFACTS: Record<Experiment["artifacts"][number], string> = {
  "report.html": "The report as one web page, with its plot",
  "report.md": "The report, for a pull request",
  "report.json": "The report, for a program",
  "results.jsonl": "Every run of every contestant",
  "winner.yaml": "The winner’s blueprint",
};
const TABS = [
  { id: "ranking", label: "Ranking" },
  { id: "cases", label: "Cases" },
  { id: "artifacts", label: "Artifacts" },
  { id: "details", label: "Details" },
];

export default function ExperimentPage() {
  const experiment_id = useParams().id ?? "";
  const [{ tab }, setFilters] = useFilters({ tab: "ranking" });
  const query = useQuery({
    queryKey: ["experiment", experiment_id],
    queryFn: () =>
      unwrap(api.GET("/api/v1/harness/experiments/{experiment_id}", { params: { path: { experiment_id } } })),
    refetchInterval: whileActive,
  });
  return (
    <WorkPage
      noun="experiment"
      query={query}
      actions={(work) => <WorkActions work={work} controls={experimentControls(work.id)} />}
    >
      {(work) => (
        <>
          {work.conclusion && <Notice tone={work.winner ? "success" : "info"}>{work.conclusion}</Notice>}
          <Tabs label="Experiment" tabs={TABS} value={tab} onChange={(tab) => setFilters({ tab })}>
            {tab === "details" ? (
              <WorkDetails
                work={work}
                facts={{
                  Candidates: work.candidates.map((name) => <div key={name}>{name}</div>),
                  ...describeObjective(work.request.objective),
                }}
              />
            ) : tab === "artifacts" ? (
              <Artifacts work={work} />
            ) : (
              <Results work={work} showsCases={tab === "cases"} />
            )}
          </Tabs>
        </>
      )}
    </WorkPage>
  );
}

function Results({ work, showsCases }: { work: Experiment; showsCases: boolean }) {
  const [{ contestant }, setFilters] = useFilters({ tab: "ranking", contestant: "" });
  const arm = work.ranking.find(({ name }) => name === contestant) ?? work.ranking[0];
  const open = (contestant: string) => setFilters({ tab: "cases", contestant }, { push: true });
  if (!arm)
    return (
      <EmptyState icon={FlaskConical} tone="neutral" title="No contestant has finished">
        Each appears here once it has run its cases, beginning with the baseline.
      </EmptyState>
    );
  if (showsCases)
    return (
      <>
        <Field label="Contestant">
          <Select value={arm.name} onChange={({ target }) => open(target.value)}>
            {work.ranking.map(({ name }) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </Select>
        </Field>
        <CaseResults key={arm.name} evaluation_id={arm.evaluation} counts={arm.metrics} />
      </>
    );
  const entries = work.ranking.map(({ name, metrics, comparison }) => {
    const group = name === work.winner ? "Winner" : comparison ? "Candidate" : "Baseline";
    return { id: name, label: name, metrics, group, marked: name === work.winner };
  });
  const params = { path: { experiment_id: work.id } };
  return (
    <>
      <Ranking experiment={work} onOpen={open} />
      {work.status === "completed" && (
        <PromotionCard
          work={work}
          subject="the winner"
          promote={(body) => unwrap(api.POST("/api/v1/harness/experiments/{experiment_id}/promote", { params, body }))}
        />
      )}
      <CostQuality entries={entries} onSelect={open} />
    </>
  );
}

function Artifacts({ work }: { work: Experiment }) {
  const [content, setContent] = useState(false);
  const save = useAction((name: keyof typeof ARTIFACTS) => saveFile(experimentArtifact(work.id, name, content)), {
    refresh: [],
  });
  if (work.artifacts.length === 0)
    return (
      <EmptyState icon={FileText} tone="neutral" title="No artifacts yet">
        The reports and results can be downloaded once there are some.
      </EmptyState>
    );
  return (
    <>
      <Checkbox
        label="Include cases, prompts and answers in reports and results"
        checked={content}
        onChange={() => setContent(!content)}
      />
      <Table
        label="Artifacts"
        rows={work.artifacts}
        rowKey={(name) => name}
        columns={[
          { header: "File", width: 180, cell: (name) => <code>{name}</code> },
          { header: "What it holds", cell: (name) => ARTIFACTS[name] },
          {
            header: "Actions",
            hideHeader: true,
            width: 120,
            cell: (name) => (
              <Button size="sm" icon={Download} aria-label={`Download ${name}`} onClick={() => save.mutate(name)}>
                Download
              </Button>
            ),
          },
        ]}
      />
    </>
  );
}
