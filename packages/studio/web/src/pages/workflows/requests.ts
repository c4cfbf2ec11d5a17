import { api, type Schemas, unwrap } from "@/api/client";
import { listAgents, listWorkflows } from "@/api/lists";
import { queryClient } from "@/api/queries";
import type { DraftServer } from "./builder/editor";

const of = (workflow_id: string) => ({ params: { path: { workflow_id } } });
const ofVersion = (workflow_id: string, number: number) => ({ params: { path: { workflow_id, number } } });
const inProject = (project: string) => ({ params: { query: { project } } });

export const getSchema = () => unwrap(api.GET("/api/blueprints/schema"));
export const exportProject = (project_id: string) =>
  unwrap(api.GET("/api/projects/{project_id}/export", { params: { path: { project_id } } }));

export const createWorkflow = (project: string, body: Schemas["NewWorkflow"]) =>
  unwrap(api.POST("/api/workflows", { ...inProject(project), body }));

export const getWorkflow = (id: string) => unwrap(api.GET("/api/workflows/{workflow_id}", of(id)));
export const renameWorkflow = (id: string, name: string) =>
  unwrap(api.PATCH("/api/workflows/{workflow_id}", { ...of(id), body: { name } }));
export const deleteWorkflow = (id: string) => unwrap(api.DELETE("/api/workflows/{workflow_id}", of(id)));
export const exportWorkflow = (id: string) => unwrap(api.GET("/api/workflows/{workflow_id}/export", of(id)));
export const duplicateWorkflow = (id: string) =>
  unwrap(api.POST("/api/workflows/{workflow_id}/duplicate", { ...of(id), body: {} }));

export const getDraft = (id: string) => unwrap(api.GET("/api/workflows/{workflow_id}/draft", of(id)));
export const draftServer = ({ id, project_id }: Schemas["Workflow"]): DraftServer => ({
  renameAgent: (from, to) => renameAgent(project_id, from, to),
  load: () => getDraft(id),
  save: (body) => unwrap(api.PUT("/api/workflows/{workflow_id}/draft", { ...of(id), body })),
});

export const publish = (id: string, body: Schemas["Publication"]) =>
  unwrap(api.POST("/api/workflows/{workflow_id}/versions", { ...of(id), body }));
export const listVersions = (id: string, cursor?: string) =>
  unwrap(api.GET("/api/workflows/{workflow_id}/versions", { params: { ...of(id).params, query: { cursor } } }));
export const getVersion = (id: string, number: number) =>
  unwrap(api.GET("/api/workflows/{workflow_id}/versions/{number}", ofVersion(id, number)));
export const restore = (id: string, number: number, body: Schemas["Restoration"]) =>
  unwrap(api.POST("/api/workflows/{workflow_id}/versions/{number}/restore", { ...ofVersion(id, number), body }));

export const startRun = (body: Schemas["NewRun"]) => unwrap(api.POST("/api/runs", { body }));

async function renameAgent(project: string, from: string, name: string) {
  const agent = (await listAgents(project)).find((each) => each.name === from);
  const params = { path: { agent_id: agent?.id ?? "" } };
  if (agent) await unwrap(api.PATCH("/api/agents/{agent_id}", { params, body: { name } }));
  void queryClient.invalidateQueries({ queryKey: ["offers"] });
}

/** Copies the workflow's project, and gives the workflow's own copy. */
export async function duplicateProject({ project_id, name }: Schemas["Workflow"]) {
  const params = { path: { project_id } };
  const project = await unwrap(api.POST("/api/projects/{project_id}/duplicate", { params, body: {} }));
  const copy = (await listWorkflows(project.id)).find((each) => each.name === name);
  if (!copy) throw new Error(`The project ${project.name} was made, but has no workflow ${name}.`);
  return copy;
}
