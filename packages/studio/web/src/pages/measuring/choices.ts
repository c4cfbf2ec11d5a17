// The short lists that forms choose from.
import { useQuery } from "@tanstack/react-query";
import { api, unwrap } from "@/api/client";
import * as lists from "@/api/lists";
import { allPages } from "@/api/queries";
import { useProject } from "@/lib/project";

const limit = 1000;

export const useWorkflows = () => lists.useWorkflows(useProject().id);
export const useAgents = () => lists.useAgents(useProject().id);
export const useDatasets = () => lists.useDatasets(useProject().id);
export const useEvaluators = () => lists.useEvaluators(useProject().id);

export function useDatasetVersions(dataset_id: string) {
  const params = (cursor?: string) => ({ path: { dataset_id }, query: { cursor, limit } });
  return useQuery({
    queryKey: ["dataset", dataset_id, "versions"],
    queryFn: () =>
      allPages((cursor) => unwrap(api.GET("/api/datasets/{dataset_id}/versions", { params: params(cursor) }))),
    enabled: Boolean(dataset_id),
  });
}

export function useBundles() {
  return useQuery({
    queryKey: ["bundles"],
    queryFn: async () => (await unwrap(api.GET("/api/v1/harness/bundles"))).items,
  });
}

export function useKinds() {
  return useQuery({
    queryKey: ["evaluator kinds"],
    queryFn: async () => (await unwrap(api.GET("/api/evaluators/kinds"))).items,
    staleTime: Number.POSITIVE_INFINITY,
  });
}

/** The project's providers, then the server's models. `forced` replaces every agent's, so trying others is futile. */
export function useModels(): { names: string[]; forced?: string | null } {
  const query = { project: useProject().id };
  const { data } = useQuery({
    queryKey: ["providers", "measuring", query],
    queryFn: () => unwrap(api.GET("/api/providers", { params: { query } })),
  });
  if (!data) return { names: [] };
  const names = [...data.bindings, ...data.models].map((each) => each.name).concat(data.default_model ?? []);
  return { names: [...new Set(names)], forced: data.forced_model };
}
