/** A run's steps, text and components, as they come in. */

import { useEffect, useEffectEvent, useState } from "react";
import type { Schemas } from "@/api/client";
import { queryClient } from "@/api/queries";
import { applyEvent, type Shown, type UIComponent } from "@/generative/components";
import { follow } from "./events";
import { isOver, loadSteps, type Run, type RunStep } from "./run";

const PAGE_STEPS = 2_000;
const MOST_MESSAGES = 50;

export interface Speech {
  id: string;
  agent: string;
  text: string;
  reasoning: string;
  /** The `seq` of the last step that had ended when it began. */
  after: number;
}

/** Each part keeps its identity until it changes, so that a token does not rebuild the tree. */
export interface Feed {
  steps: readonly RunStep[];
  active: readonly Schemas["Activity"][];
  speech: readonly Speech[];
  components: Shown;
  /** Whether stored steps are still being read. */
  loading: boolean;
  connected: boolean;
  error?: Error;
}

class Collector {
  seq = 0;
  /** The length of the message that is being written. */
  chars = 0;
  private steps = new Map<string, RunStep>();
  private speech = new Map<string, Speech>();
  private components = new Map<string, UIComponent>();
  private changed = new Set<"steps" | "speech" | "components">();
  private feed: Feed = { steps: [], active: [], speech: [], components: new Map(), loading: false, connected: true };

  addSteps(steps: readonly RunStep[]) {
    for (const step of steps) {
      if (step.seq <= this.seq) continue;
      this.seq = step.seq;
      this.steps.set(step.id, step);
      this.changed.add("steps");
      if (!step.ui) continue;
      applyEvent(this.components, step.ui.event, step.ui);
      this.changed.add("components");
    }
    return this;
  }

  addText({ message: id, agent, kind, text, replace }: Schemas["TextEvent"]) {
    const old = this.speech.get(id) ?? { id, agent, text: "", reasoning: "", after: this.seq };
    const whole = replace ? text : old[kind] + text;
    this.speech.set(id, { ...old, [kind]: whole });
    this.chars = whole.length;
    if (this.speech.size > MOST_MESSAGES) this.speech.delete(this.speech.keys().next().value as string);
    this.changed.add("speech");
  }

  set(parts: Partial<Feed>) {
    this.feed = { ...this.feed, ...parts };
    return this;
  }

  read(): Feed {
    if (this.changed.has("steps")) this.set({ steps: [...this.steps.values()] });
    if (this.changed.has("speech")) this.set({ speech: [...this.speech.values()] });
    if (this.changed.has("components")) this.set({ components: new Map(this.components) });
    this.changed.clear();
    return this.feed;
  }
}

/** Reads the rest of the run's steps, and then follows it. The caller has one instance for each run. */
export function useFeed(run: Run): Feed {
  const [collector] = useState(() => new Collector().addSteps(run.steps).set({ loading: run.steps_next !== null }));
  const [feed, setFeed] = useState(() => collector.read());
  const { id } = run;
  const over = isOver(run);
  const hasUnread = useEffectEvent(() => {
    collector.addSteps(run.steps);
    return run.steps_next !== null;
  });

  useEffect(() => {
    const abort = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    let stop = () => {};
    function show() {
      // The more steps and text there are, the more a redraw costs.
      timer ??= setTimeout(
        () => {
          timer = undefined;
          setFeed(collector.read());
        },
        Math.min(30 + collector.seq / 25 + collector.chars / 100, 500),
      );
    }

    function hear(event: Schemas["RunEvent"]) {
      if (event.type === "step") collector.addSteps([event.step]);
      else if (event.type === "text") collector.addText(event);
      else if (event.type === "active") collector.set({ active: event.active });
      else if (event.type === "run") noteState(event.run);
      else if (event.type === "end") stop();
      show();
    }

    async function start() {
      for (let more = hasUnread(); more; show()) {
        const page = await loadSteps(id, collector.seq, PAGE_STEPS, abort.signal);
        collector.addSteps(page.items);
        more = page.next !== null;
      }
      collector.set({ loading: false, connected: true, error: undefined, active: [] });
      show();
      if (over || abort.signal.aborted) return;
      stop = follow({
        url: () => `/api/runs/${encodeURIComponent(id)}/events?after=${collector.seq}`,
        onEvent: hear,
        onConnected: (connected) => {
          collector.set({ connected });
          show();
        },
      });
    }

    start().catch((error: Error) => abort.signal.aborted || setFeed(collector.set({ error, loading: false }).read()));
    return () => {
      abort.abort();
      stop();
      clearTimeout(timer);
    };
  }, [id, over, collector]);
  return feed;
}

/** The end of a run is read in whole, so that it is never shown as over while its last steps are missing. */
function noteState(state: Schemas["RunState"]) {
  const queryKey = ["run", state.id];
  const old = queryClient.getQueryData<Run>(queryKey);
  if (old && !isOver(state)) queryClient.setQueryData(queryKey, { ...old, ...state });
  if (old?.status === state.status && old.pending.length === state.pending.length) return;
  void queryClient.invalidateQueries({ queryKey });
  void queryClient.invalidateQueries({ queryKey: ["questions"] });
}
