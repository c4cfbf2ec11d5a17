import { useEffect, useRef, useState } from "react";
import { api, unwrap } from "@/api/client";
import { useRunChanges } from "../runs/events";
import { isMoving, loadSteps, type RunStep, type RunSummary } from "../runs/run";

export const MOST_RUNS = 50;
export const MOST_STEPS = 300;
const FIRST_RUNS = 10;
const READS_AT_A_TIME = 10;

export interface LiveRun {
  run: RunSummary;
  steps: readonly RunStep[];
}

interface Watched extends LiveRun {
  /** When its steps were last read, or 0 if it has changed since. */
  read: number;
}

/** The project's latest runs with their steps, kept current. While `paused`, changes are noted but not shown. */
export function useLiveRuns(project: string, workflow: string, status: string, paused: boolean) {
  const watched = useRef(new Map<string, Watched>()).current;
  const [state, setState] = useState<{ runs?: LiveRun[]; error?: Error }>({});
  const wake = useRef(() => {});
  const listing = useRef(true);

  const connected = useRunChanges(project, (runs) => {
    listing.current ||= runs.length === 0;
    for (const run of runs) {
      const fits =
        (!workflow || [run.workflow, run.workflow_id].includes(workflow)) && (!status || run.status === status);
      if (fits && !run.evaluation_id) note(watched, run);
      else watched.delete(run.id);
    }
    wake.current();
  });

  useEffect(() => {
    if (paused) return;
    const abort = new AbortController();
    const { signal } = abort;
    let timer: ReturnType<typeof setTimeout> | undefined;
    let [busy, again] = [false, false];

    async function read() {
      if (listing.current) {
        const query = {
          project,
          workflow: workflow || undefined,
          status: status ? [status as RunSummary["status"]] : [],
          limit: FIRST_RUNS,
        };
        for (const run of (await unwrap(api.GET("/api/runs", { params: { query }, signal }))).items) note(watched, run);
        listing.current = false;
      }
      const due = [...watched.values()].filter(isDue).sort((a, b) => a.read - b.read);
      await Promise.all(
        due.slice(0, READS_AT_A_TIME).map(async (each) => {
          each.read = Date.now();
          const page = await loadSteps(
            each.run.id,
            each.steps.at(-1)?.seq ?? 0,
            MOST_STEPS - each.steps.length,
            signal,
          ).catch((error) => {
            each.read = 0;
            if (error.status !== 404) throw error;
            watched.delete(each.run.id);
          });
          if (page?.items.length) each.steps = [...each.steps, ...page.items];
        }),
      );
      setState({ runs: [...watched.values()].map(({ run, steps }) => ({ run, steps })) });
    }

    // A new step is no event of the project's, so runs that are under way are read every second.
    async function turn() {
      again = busy;
      if (busy) return;
      busy = true;
      clearTimeout(timer);
      if (!document.hidden) await read().catch((error) => signal.aborted || setState((old) => ({ ...old, error })));
      busy = false;
      if (!signal.aborted && (again || listing.current || [...watched.values()].some(isDue)))
        timer = setTimeout(turn, 1000);
    }
    wake.current = turn;
    void turn();
    return () => {
      wake.current = () => {};
      abort.abort();
      clearTimeout(timer);
    };
  }, [project, workflow, status, paused, watched]);
  return { ...state, connected };
}

const isDue = ({ run, steps, read }: Watched) => steps.length < MOST_STEPS && (read === 0 || isMoving(run));

function note(watched: Map<string, Watched>, run: RunSummary) {
  watched.set(run.id, Object.assign(watched.get(run.id) ?? { steps: [] }, { run, read: 0 }));
  if (watched.size <= MOST_RUNS) return;
  const oldest = [...watched.values()].reduce((a, b) => (b.run.created < a.run.created ? b : a));
  watched.delete(oldest.run.id);
}
