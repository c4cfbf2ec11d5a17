// What evaluations, experiments and optimizations have in common.
import { api, type Schemas, unwrap } from "@/api/client";
import { plural } from "@/lib/format";
import type { FileRequest } from "../values";

export type Work = Omit<Schemas["Evaluation"], "metrics">;
export type Ceilings = Schemas["Ceilings"];
export type Comparison = NonNullable<Schemas["Arm"]["comparison"]>;
export type ReportFormat = "json" | "md" | "html";

export const isActive = (work?: Work) => ["queued", "running", "pausing", "cancelling"].includes(work?.status ?? "");

/** For a query's `refetchInterval`. */
export const whileActive = (query: { state: { data?: Work } }) => isActive(query.state.data) && 1000;

export function workflowLabel({ name, version }: Schemas["PinnedWorkflow"]): string {
  return `${name} ${version === null ? "(draft)" : `v${version}`}`;
}

export const datasetLabel = ({ name, version }: Schemas["PinnedDataset"]) => `${name} v${version}`;

export const describeRuns = ({ passed, failed, errors, skipped }: Schemas["Metrics"] | Schemas["WorkProgress"]) =>
  [`${passed} passed`, `${failed} failed`, errors && plural(errors, "error"), skipped && `${skipped} skipped`]
    .filter(Boolean)
    .join(", ");

export interface Controls {
  noun: "evaluation" | "experiment" | "optimization";
  pause: () => Promise<unknown>;
  cancel: () => Promise<unknown>;
  resume: (ceilings?: Ceilings) => Promise<unknown>;
  rename: (name: string) => Promise<unknown>;
  remove: () => Promise<unknown>;
  report: (format: ReportFormat, content: boolean) => FileRequest;
}

export function evaluationControls(evaluation_id: string): Controls {
  const [at, params] = ["/api/evaluations/{evaluation_id}" as const, { path: { evaluation_id } }];
  return {
    noun: "evaluation",
    pause: () => unwrap(api.POST(`${at}/pause`, { params })),
    cancel: () => unwrap(api.POST(`${at}/cancel`, { params })),
    resume: (ceilings) => unwrap(api.POST(`${at}/resume`, { params, body: { ceilings } })),
    rename: (name) => unwrap(api.PATCH(at, { params, body: { name } })),
    remove: () => unwrap(api.DELETE(at, { params })),
    report: (format, content) =>
      api.GET(`${at}/export`, { params: { ...params, query: { format, content } }, parseAs: "text" }),
  };
}

export function experimentArtifact(
  experiment_id: string,
  artifact: Schemas["ExperimentDetail"]["artifacts"][number],
  content: boolean,
) {
  const params = { path: { experiment_id, artifact }, query: { content } };
  return api.GET("/api/v1/harness/experiments/{experiment_id}/artifacts/{artifact}", { params, parseAs: "text" });
}

export function experimentControls(experiment_id: string): Controls {
  const [at, params] = ["/api/v1/harness/experiments/{experiment_id}" as const, { path: { experiment_id } }];
  return {
    noun: "experiment",
    pause: () => unwrap(api.POST(`${at}/pause`, { params })),
    cancel: () => unwrap(api.POST(`${at}/cancel`, { params })),
    resume: (ceilings) => unwrap(api.POST(`${at}/resume`, { params, body: { ceilings } })),
    rename: (name) => unwrap(api.PATCH(at, { params, body: { name } })),
    remove: () => unwrap(api.DELETE(at, { params })),
    report: (format, content) => experimentArtifact(experiment_id, `report.${format}`, content),
  };
}

export function optimizationControls(optimization_id: string): Controls {
  const [at, params] = ["/api/optimizations/{optimization_id}" as const, { path: { optimization_id } }];
  return {
    noun: "optimization",
    pause: () => unwrap(api.POST(`${at}/pause`, { params })),
    cancel: () => unwrap(api.POST(`${at}/cancel`, { params })),
    resume: (ceilings) => unwrap(api.POST(`${at}/resume`, { params, body: { ceilings } })),
    rename: (name) => unwrap(api.PATCH(at, { params, body: { name } })),
    remove: () => unwrap(api.DELETE(at, { params })),
    report: (format, content) =>
      api.GET(`${at}/export`, { params: { ...params, query: { format, content } }, parseAs: "text" }),
  };
}

/** The page that compares two evaluations, under a project. */
export const comparePage = (baseline: string, candidate: string) =>
  `evaluations/compare?${new URLSearchParams({ baseline, candidate })}`;
