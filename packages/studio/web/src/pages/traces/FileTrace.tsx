import { useMemo, useState } from "react";
import { applyEvent, asText, type UIComponent } from "@/generative/components";
import { plural } from "@/lib/format";
import { JsonView, Notice, Split } from "@/ui";
import { RunComponents } from "../runs/RunComponents";
import { StepDetail } from "../runs/steps/StepDetail";
import { StepTree } from "../runs/steps/StepTree";
import { type Branch, buildTree } from "../runs/steps/tree";
import { type EventSpan, spansOfEvents, type TraceEvent, type TraceFile } from "./files";

const MOST_LISTED = 100;

function Detail({ branch, events }: { branch: Branch<EventSpan>; events: readonly TraceEvent[] }) {
  const { opening = {}, closing = {}, events: own } = branch.span;
  const content = {
    input: opening.messages ?? opening.arguments ?? opening.question ?? opening.input,
    output: closing.message ?? closing.output,
    error: asText(closing.error),
    usage: closing.usage,
    raw: own,
  };
  const shown = useMemo(() => {
    const components = new Map<string, UIComponent>();
    const run = branch.span.events[0]?.run_id;
    if (!branch.parent)
      for (const each of events) if (each.run_id === run) applyEvent(components, each.event_type, each.payload);
    return components;
  }, [branch, events]);
  const others = own.filter(({ payload }) => payload !== opening && payload !== closing).slice(0, MOST_LISTED);
  return (
    <StepDetail branch={branch} content={content}>
      {branch.span.kind === "model" && branch.span.opening && !content.input && (
        <Notice>This trace was written without content.</Notice>
      )}
      <RunComponents shown={shown} pending={[]} />
      {others.map(({ event_type, payload }, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a file's events never change
        <details key={index} open={others.length === 1}>
          <summary className="mono">{event_type}</summary>
          <JsonView value={payload} />
        </details>
      ))}
    </StepDetail>
  );
}

export default function FileTrace({ trace }: { trace: TraceFile }) {
  const tree = useMemo(() => buildTree(spansOfEvents(trace.events)), [trace]);
  const [chosen, choose] = useState("");
  const selected = tree.byId.get(chosen) ?? tree.roots[0];
  return (
    <>
      {trace.warnings.length > 0 && <Notice tone="warning">{trace.warnings.join(" ")}</Notice>}
      <Split name="run" initial={46}>
        <div className="stack grow" style={{ gap: 0 }}>
          <StepTree
            tree={tree}
            selected={selected?.span.id}
            onSelect={choose}
            note={plural(trace.events.length, "event")}
          />
        </div>
        {selected && <Detail branch={selected} events={trace.events} />}
      </Split>
    </>
  );
}
