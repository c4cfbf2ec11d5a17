import { useQuery } from "@tanstack/react-query";
import { createContext, use, useMemo } from "react";
import { api, type Schemas, unwrap } from "@/api/client";
import { allPages } from "@/api/queries";

export const ProjectContext = createContext<Schemas["Project"] | undefined>(undefined);

/** How often a project that mirrors a file looks for edits. */
export const FILE_CHECK_MS = 3_000;

export function projectPath(id: string, page = "overview") {
  return `/p/${encodeURIComponent(id)}/${page}`;
}

/** The project in the URL, and what the user may do in it. For pages under /p/:project. */
export function useProject() {
  const project = use(ProjectContext);
  if (!project) throw new Error("useProject needs a route under /p/:project.");
  return useMemo(
    () => ({
      ...project,
      /** `path("runs/123")` is that page of this project. */
      path: (page: string) => projectPath(project.id, page),
      /** May start runs, answer questions and measure. */
      canRun: project.role !== "viewer",
      /** May change agents and workflows. A project that mirrors a file is changed in the file. */
      canEdit: project.role !== "viewer" && project.file === null,
      isOwner: project.role === "owner",
    }),
    [project],
  );
}

export function useProjects() {
  return useQuery({
    queryKey: ["projects"],
    queryFn: () =>
      allPages((cursor) => unwrap(api.GET("/api/projects", { params: { query: { cursor, limit: 1000 } } }))),
  });
}
