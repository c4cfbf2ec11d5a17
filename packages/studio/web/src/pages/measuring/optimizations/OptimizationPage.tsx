import { useQuery } from "@tanstack/react-query";
import { Paperclip, Pencil, Play } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useParams } from "react-router";
import { api, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { useProject } from "@/lib/project";
import { useFilters } from "@/lib/useFilters";
import { Button, LinkButton, Notice, Tabs } from "@/ui";
import styles from "../measuring.module.css";
import { describeObjective } from "../setup/describe";
import { WorkActions } from "../work/WorkActions";
import { WorkDetails, WorkPage } from "../work/WorkPage";
import { isActive, optimizationControls, whileActive } from "../work/work";
import { AttachDialog } from "./AttachDialog";
import { CandidateDialog } from "./CandidateDialog";
import { type Optimization, OUTCOMES } from "./looks";
import { Overview } from "./Overview";
import { Candidates, Findings, Timeline } from "./records";
import { describeSearch } from "./SearchFields";

export default function OptimizationPage() {
  const optimization_id = useParams().id ?? "";
  const query = useQuery({
    queryKey: ["optimization", optimization_id],
    queryFn: () =>
      unwrap(api.GET("/api/optimizations/{optimization_id}/report", { params: { path: { optimization_id } } })),
    refetchInterval: whileActive,
  });
  return (
    <WorkPage noun="optimization" query={query} actions={(work) => <Actions work={work} />}>
      {(work) => <Content work={work} />}
    </WorkPage>
  );
}

function Actions({ work }: { work: Optimization }) {
  const project = useProject();
  const [attaching, setAttaching] = useState(false);
  const start = useAction(() =>
    unwrap(api.POST("/api/optimizations/{optimization_id}/start", { params: { path: { optimization_id: work.id } } })),
  );
  return (
    <WorkActions work={work} controls={optimizationControls(work.id)}>
      {project.canRun && !isActive(work) && work.status !== "completed" && (
        <Button icon={Paperclip} onClick={() => setAttaching(true)}>
          Attach a version
        </Button>
      )}
      {project.canRun && work.status === "draft" && (
        <>
          <LinkButton icon={Pencil} to={project.path(`optimizations/new?draft=${work.id}`)}>
            Edit
          </LinkButton>
          <Button variant="primary" icon={Play} busy={start.isPending} onClick={() => start.mutate()}>
            Start
          </Button>
        </>
      )}
      {attaching && <AttachDialog work={work} onClose={() => setAttaching(false)} />}
    </WorkActions>
  );
}

function Content({ work }: { work: Optimization }) {
  const { canRun } = useProject();
  const [{ tab, candidate }, setFilters] = useFilters({ tab: "overview", candidate: "" });
  const open = (candidate: string) => setFilters({ candidate });
  const opened = work.candidates.find(({ id }) => id === candidate);
  const parked = work.status === "waiting" && work.candidates.find(({ id }) => id === work.parked);
  const panels: Record<string, ReactNode> = {
    candidates: <Candidates work={work} onOpen={open} />,
    findings: <Findings findings={work.findings} />,
    timeline: <Timeline work={work} onOpen={open} />,
    details: (
      <WorkDetails
        work={work}
        facts={{ ...describeObjective(work.request.objective), ...describeSearch(work.request) }}
      />
    ),
  };
  return (
    <>
      {work.outcome && <Notice tone={OUTCOMES[work.outcome].tone}>{work.conclusion}</Notice>}
      {parked && (
        <Notice tone="warning">
          <div className={`row wrap ${styles.prompt}`}>
            <span className="grow">
              <strong>Candidate {parked.id} waits for a review:</strong> {parked.summary}. The search goes on once
              someone decides.
            </span>
            <Button size="sm" variant="primary" onClick={() => open(parked.id)}>
              {canRun ? "Review" : "Show"}
            </Button>
          </div>
        </Notice>
      )}
      <Tabs
        label="Optimization"
        value={tab}
        onChange={(tab) => setFilters({ tab })}
        tabs={[
          { id: "overview", label: "Overview" },
          { id: "candidates", label: "Candidates", count: work.candidates.length },
          { id: "findings", label: "Findings", count: work.findings.length },
          { id: "timeline", label: "Timeline" },
          { id: "details", label: "Details" },
        ]}
      >
        {panels[tab] ?? <Overview work={work} onOpen={open} />}
      </Tabs>
      {opened && <CandidateDialog key={opened.id} work={work} candidate={opened} onClose={() => open("")} />}
    </>
  );
}
