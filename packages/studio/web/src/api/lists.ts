import { useQuery } from "@tanstack/react-query";
import { api, unwrap } from "./client";
import { allPages } from "./queries";

const pageOf = (project?: string, cursor?: string) => ({ params: { query: { project, cursor, limit: 1000 } } });

export const listAgents = (project: string | undefined) =>
  allPages((cursor) => unwrap(api.GET("/api/agents", pageOf(project, cursor))));
export const listWorkflows = (project: string | undefined) =>
  allPages((cursor) => unwrap(api.GET("/api/workflows", pageOf(project, cursor))));

/** All the agents of a project. */
export function useAgents(project: string | undefined) {
  return useQuery({
    queryKey: ["agents", "every", project],
    queryFn: () => listAgents(project),
    enabled: project !== undefined,
  });
}

/** All the workflows of a project. */
export function useWorkflows(project: string | undefined) {
  return useQuery({
    queryKey: ["workflows", "every", project],
    queryFn: () => listWorkflows(project),
    enabled: project !== undefined,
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
