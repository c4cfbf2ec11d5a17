// What several pages load: the short lists that forms choose from, and what the server says of a workflow.
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { api, unwrap } from "./client";
import { allPages } from "./queries";

const limit = 1000;
const pageOf = (project: string, cursor?: string) => ({ params: { query: { project, cursor, limit } } });

export const listAgents = (project: string) =>
  allPages((cursor) => unwrap(api.GET("/api/agents", pageOf(project, cursor))));
export const listWorkflows = (project: string) =>
  allPages((cursor) => unwrap(api.GET("/api/workflows", pageOf(project, cursor))));
const listDatasets = (project: string) =>
  allPages((cursor) => unwrap(api.GET("/api/datasets", pageOf(project, cursor))));
const listEvaluators = (project: string) =>
  allPages((cursor) => unwrap(api.GET("/api/evaluators", pageOf(project, cursor))));
export const getCatalog = (project: string) => unwrap(api.GET("/api/catalog", { params: { query: { project } } }));

/** Loads nothing until there is an id. */
function useAll<T>(name: string, id: string | undefined, load: (id: string) => Promise<T>) {
  return useQuery({ queryKey: [name, "every", id], queryFn: () => load(id ?? ""), enabled: Boolean(id) });
}

export const useAgents = (project: string | undefined) => useAll("agents", project, listAgents);
export const useWorkflows = (project: string | undefined) => useAll("workflows", project, listWorkflows);
export const useDatasets = (project: string) => useAll("datasets", project, listDatasets);
export const useEvaluators = (project: string) => useAll("evaluators", project, listEvaluators);
export const useCatalog = (project: string | undefined) => useAll("catalog", project, getCatalog);

export const useWorkflowVersions = (workflow?: string | null) =>
  useAll("versions", workflow ?? undefined, (workflow_id) =>
    allPages((cursor) =>
      unwrap(
        api.GET("/api/workflows/{workflow_id}/versions", {
          params: { path: { workflow_id }, query: { cursor, limit } },
        }),
      ),
    ),
  );

/** Whether a version can run, with which models and tools, and at what cost. By default it is the current one. */
export function usePlan(workflow_id: string, query: { version?: number | null; draft?: boolean }) {
  const params = { path: { workflow_id }, query: { version: query.version ?? undefined, draft: query.draft } };
  return useQuery({
    queryKey: ["plan", params],
    queryFn: () => unwrap(api.GET("/api/workflows/{workflow_id}/plan", { params })),
    enabled: Boolean(workflow_id),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
}

const MOST_COUNTED = 99;

/** How many questions wait for a person, such as "3" or "99+". */
export function useQuestionCount(project: string) {
  return useQuery({
    queryKey: ["questions", "count", project],
    queryFn: () => unwrap(api.GET("/api/questions", { params: { query: { project, limit: MOST_COUNTED } } })),
    select: ({ items, next }) => (items.length ? `${items.length}${next ? "+" : ""}` : undefined),
    // Not a stream: a browser has only six connections to a host, for all its tabs.
    refetchInterval: 5_000,
  }).data;
}
