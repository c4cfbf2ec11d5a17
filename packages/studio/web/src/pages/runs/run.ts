import { queryOptions, useQuery } from "@tanstack/react-query";
import { api, type Schemas, unwrap } from "@/api/client";

export type Run = Schemas["Run"];
export type RunSummary = Schemas["RunSummary"];
export type RunStep = Schemas["RunStep"];

export const STATUSES = ["queued", "running", "waiting", "completed", "failed", "cancelled"] as const;

export const isOver = ({ status }: RunSummary) => ["completed", "failed", "cancelled"].includes(status);
export const isMoving = ({ status }: RunSummary) => status === "queued" || status === "running";
export const runPage = (id: string) => `runs/${encodeURIComponent(id)}`;
export const ofRun = (id: string) => ({ params: { path: { run_id: id } } });
export const tokensOf = (usage: Schemas["RunUsage"]) => usage.input_tokens + usage.output_tokens;

export function runQuery(id: string) {
  return queryOptions({
    queryKey: ["run", id],
    queryFn: ({ signal }) => unwrap(api.GET("/api/runs/{run_id}", { ...ofRun(id), signal })),
  });
}

export const useRun = (id: string) => useQuery(runQuery(id));

export function useStep(runId: string, seq: number | undefined) {
  return useQuery({
    queryKey: ["step", runId, seq],
    queryFn: ({ signal }) =>
      unwrap(api.GET("/api/runs/{run_id}/steps/{seq}", { params: { path: { run_id: runId, seq: seq ?? 0 } }, signal })),
    enabled: seq !== undefined,
    staleTime: Infinity,
    gcTime: 30_000,
  });
}

export function loadSteps(runId: string, cursor: number, limit: number, signal: AbortSignal) {
  return unwrap(
    api.GET("/api/runs/{run_id}/steps", { params: { path: { run_id: runId }, query: { cursor, limit } }, signal }),
  );
}
