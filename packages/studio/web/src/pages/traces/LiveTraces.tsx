import { Activity, ArrowUpRight, MessagesSquare, MousePointerClick } from "lucide-react";
import { useMemo, useState } from "react";
import { plural } from "@/lib/format";
import { useProject } from "@/lib/project";
import { EmptyState, ErrorNotice, LinkButton, Loading, Notice, Split } from "@/ui";
import { Connection, RunMarks } from "../runs/RunBadges";
import { RunStepDetail } from "../runs/RunStepDetail";
import { runPage } from "../runs/run";
import { spansOf } from "../runs/spans";
import { Block } from "../runs/steps/Conversation";
import { StepTree } from "../runs/steps/StepTree";
import { buildTree } from "../runs/steps/tree";
import { MOST_RUNS, MOST_STEPS, useLiveRuns } from "./live";

export function LiveTraces({ workflow, status, paused }: { workflow: string; status: string; paused: boolean }) {
  const project = useProject();
  const { runs, error, connected } = useLiveRuns(project.id, workflow, status, paused);
  const [chosen, choose] = useState("");
  const tree = useMemo(() => {
    const spans = (runs ?? []).flatMap(({ run, steps }) => spansOf(run, { steps }, `${run.id}:`));
    const titled = spans.map((span) => (span.parent ? span : { ...span, name: `${span.name}: ${span.run.title}` }));
    return buildTree(titled, { newestFirst: true });
  }, [runs]);

  if (!runs) return error ? <ErrorNotice error={error} /> : <Loading />;
  if (runs.length === 0)
    return (
      <EmptyState
        icon={Activity}
        title={paused ? "Paused" : workflow || status ? "Listening for runs that match" : "Listening for runs"}
        actions={
          <LinkButton variant="primary" icon={MessagesSquare} to={project.path("simulate")}>
            Try a workflow
          </LinkButton>
        }
      >
        This project’s runs appear here step by step. You can also open or drop a file that <code>JsonlExporter</code>{" "}
        wrote. It stays in your browser.
      </EmptyState>
    );

  const selected = tree.byId.get(chosen);
  const run = selected?.span.run;
  const step = selected?.parent ? `?${new URLSearchParams({ step: chosen.slice(`${run?.id}:`.length) })}` : "";
  const count = runs.length < MOST_RUNS ? plural(runs.length, "run") : `The latest ${MOST_RUNS} runs`;
  return (
    <>
      <ErrorNotice error={connected ? error : null} />
      <Split name="run" initial={46}>
        <div className="stack grow" style={{ gap: 0 }}>
          <StepTree
            tree={tree}
            selected={selected?.span.id}
            onSelect={choose}
            note={connected ? count : <Connection connected={false} />}
          />
        </div>
        {selected && run ? (
          <RunStepDetail
            branch={selected}
            actions={
              <>
                <RunMarks run={run} />
                <LinkButton size="sm" icon={ArrowUpRight} to={project.path(runPage(run.id) + step)}>
                  Open run
                </LinkButton>
              </>
            }
          >
            {!selected.parent && (
              <Block title="Input" tone="info">
                {run.title}
              </Block>
            )}
            {!selected.parent && runs.some((each) => each.run === run && each.steps.length >= MOST_STEPS) && (
              <Notice>Only its first {MOST_STEPS} steps are here. Open the run to see them all.</Notice>
            )}
          </RunStepDetail>
        ) : (
          <EmptyState icon={MousePointerClick} tone="neutral" title="Choose a step">
            Its request, reply, tokens and cost appear here. Pause to hold the list still while you read.
          </EmptyState>
        )}
      </Split>
    </>
  );
}
