/** Reads `JsonlExporter` files. One from this computer stays in the browser. */

import { api, type Schemas, unwrap } from "@/api/client";
import { asRecord, asText, type Data, isRecord } from "@/generative/components";
import { formatNumber } from "@/lib/format";
import type { Span } from "../runs/steps/tree";

const FORMAT = 1;
const MOST_EVENTS = 200_000;
/** The server reads the whole file for each page of them. */
const MOST_SERVER_EVENTS = 30_000;
const MOST_CHARS = 200_000_000;
const STEP_EDGE = /^(pattern|agent|model|tool|function|step|question)_(start|end)$/;
const STATUSES = new Map([
  ["ok", "done"],
  ["error", "failed"],
  ["paused", "waiting"],
]);

export interface TraceEvent {
  event_type: string;
  timestamp: number;
  run_id?: unknown;
  step_id?: unknown;
  parent_id?: unknown;
  agent_name?: unknown;
  payload: Data;
}

export interface EventSpan extends Span {
  opening?: Data;
  closing?: Data;
  /** Its start, its end, and what it reported between them. */
  events: TraceEvent[];
}

export interface TraceFile {
  name: string;
  events: TraceEvent[];
  warnings: string[];
}

async function* linesOf(file: File) {
  const reader = file.stream().pipeThrough(new TextDecoderStream()).getReader();
  let [rest, chars] = ["", 0];
  try {
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
      chars += piece.value.length;
      const lines = piece.value.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? "";
      yield { lines, chars };
    }
    yield { lines: [rest], chars };
  } finally {
    await reader.cancel();
  }
}

export async function readTrace(file: File): Promise<TraceFile> {
  const trace: TraceFile = { name: file.name, events: [], warnings: [] };
  let number = 0;
  for await (const { lines, chars } of linesOf(file)) {
    for (const line of lines) {
      number++;
      if (line.trim()) readLine(trace, line.trim(), number);
    }
    if (trace.events.length > MOST_EVENTS || chars > MOST_CHARS) {
      trace.events = trace.events.slice(0, MOST_EVENTS);
      trace.warnings.unshift(
        `Only the first ${formatNumber(trace.events.length)} events are shown. Split the file to see the rest.`,
      );
      break;
    }
  }
  if (trace.events.length === 0) throw new Error(`${file.name} has no events.`);
  return trace;
}

export async function readServerTrace(name: string): Promise<TraceFile> {
  const trace: TraceFile = { name, events: [], warnings: [] };
  let offset: number | null = 0;
  while (offset !== null && offset < MOST_SERVER_EVENTS) {
    const body: Schemas["TraceQuestion"] = { file: name, offset, limit: 10_000 };
    const page = await unwrap(api.POST("/api/traces", { body }));
    trace.events.push(...page.events);
    offset = page.next;
  }
  if (offset !== null) trace.warnings.push(`Only the first ${formatNumber(offset)} events are shown.`);
  return trace;
}

function readLine(trace: TraceFile, line: string, number: number) {
  const where = `${trace.name}, line ${number}`;
  let data: Data;
  try {
    data = asRecord(JSON.parse(line));
  } catch {
    if (line === "{" || !'{"v":'.startsWith(line.slice(0, 5)))
      throw new Error(`${where} is not JSON. Is it a trace file?`);
    if (trace.warnings.length < 3) trace.warnings.push(`Line ${number} was cut short, and is skipped.`);
    return;
  }
  if ((data.v ?? FORMAT) !== FORMAT)
    throw new Error(`${where} has format ${asText(data.v)}; this version reads ${FORMAT}.`);
  const { event_type, timestamp, payload } = data;
  if (
    typeof event_type !== "string" ||
    typeof timestamp !== "number" ||
    !(Math.abs(timestamp) < 8e12) ||
    !isRecord(payload)
  )
    throw new Error(`${where} is not a trace event. Is it a file that JsonlExporter wrote?`);
  trace.events.push({ ...data, event_type, timestamp, payload });
}

export function spansOfEvents(events: readonly TraceEvent[]): EventSpan[] {
  const spans = new Map<string, EventSpan>();
  for (const [index, event] of events.entries()) {
    const { event_type: type, payload } = event;
    const idOf = (step: unknown) => `${asText(event.run_id)}/${asText(step)}`;
    const [id, at] = [idOf(event.step_id), event.timestamp * 1000];
    const [, kind, edge] = STEP_EDGE.exec(type) ?? [];
    // A parent must have come first, which rules out loops.
    const parent = spans.get(idOf(event.parent_id))?.id ?? null;
    let span = spans.get(id);
    if (!span) {
      const name = payload.tool ?? payload.model ?? payload.name ?? (event.agent_name || payload.pattern_type);
      if (type === "step_replayed")
        span = {
          id,
          parent,
          kind: asText(payload.kind),
          name: asText(name),
          status: "replayed",
          start: at,
          events: [],
        };
      else if (kind)
        span = { id, parent, kind, name: asText(name) || kind, status: "unfinished", start: at, events: [] };
      else span = { id: `event-${index}`, parent, kind: "event", name: type, status: "done", start: at, events: [] };
      spans.set(span.id, span);
    }
    span.events.push(event);
    // A resumed run starts its unfinished steps again, with the same ids.
    if (edge === "start") Object.assign(span, { opening: payload, closing: undefined, status: "unfinished" });
    if (edge !== "end") continue;
    const status = payload.is_error ? "error" : asText(payload.status ?? "ok");
    Object.assign(span, { closing: payload, end: at, status: STATUSES.get(status) ?? status });
    if (kind !== "model" || !isRecord(payload.usage)) continue;
    const { input_tokens, output_tokens, cost } = payload.usage;
    span.tokens = (span.tokens ?? 0) + (Number(input_tokens) || 0) + (Number(output_tokens) || 0);
    span.cost = typeof cost === "number" && span.cost !== null ? (span.cost ?? 0) + cost : null;
  }
  return [...spans.values()];
}
