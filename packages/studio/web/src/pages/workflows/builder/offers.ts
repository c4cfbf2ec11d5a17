/** What a workflow can be built from: the server's catalog, the project, and the draft itself. */

import { useQuery } from "@tanstack/react-query";
import { getCatalog, listWorkflows } from "@/api/lists";
import type { JsonSchema } from "@/ui/SchemaForm";
import { asMapping, asText, freeName, getIn, has, type Mapping } from "../model/data";
import { describeMember } from "../model/diagram";
import { reach } from "../model/members";
import { read } from "../model/source";
import * as requests from "../requests";

async function loadStock(projectId: string) {
  const [catalog, schema, exported, workflows] = await Promise.all([
    getCatalog(projectId),
    requests.getSchema(),
    requests.exportProject(projectId),
    listWorkflows(projectId),
  ]);
  const project = read(exported.yaml).data ?? {};
  // Each of the server's models stands ready as a binding, which joins the draft when an agent chooses it.
  const providers = { ...asMapping(project.providers) };
  for (const { name } of catalog.models) {
    if (Object.values(providers).some((binding) => getIn(binding, ["model"]) === name)) continue;
    providers[freeName(name.replace(/[^\w.-]+/g, "-"), (each) => has(providers, each))] = { model: name };
  }
  return { catalog, workflows, schema: schema as JsonSchema, project: { ...project, providers } as Mapping };
}

export type Stock = Awaited<ReturnType<typeof loadStock>>;

export const useStock = (projectId: string) =>
  useQuery({ queryKey: ["offers", projectId], queryFn: () => loadStock(projectId), gcTime: 0 });

export function offersOf({ catalog, project, schema, workflows }: Stock, data: Mapping, workflow: string) {
  const both = (section: string) => ({ ...asMapping(project[section]), ...asMapping(data[section]) });
  const all = { agents: both("agents"), workflows: both("workflows") };
  const names = (section: string, offered: { name: string }[] = []) =>
    [...new Set([...Object.keys(both(section)), ...offered.map(({ name }) => name)])].sort();
  const described = (name: string) => ({ name, detail: describeMember(all, name).detail ?? "" });
  const tools = both("tools");
  return {
    catalog,
    schema,
    listed: workflows,
    agents: names("agents").map(described),
    // Nesting one that contains this workflow would make it contain itself.
    workflows: names("workflows")
      .filter((name) => !reach(all, name).has(`workflows/${workflow}`))
      .map(described),
    tools: names("tools", catalog.tools).map((name) => {
      const offered = catalog.tools.find((tool) => tool.name === name);
      return { name, detail: asText(getIn(tools, [name, "description"])) || (offered?.description ?? "") };
    }),
    providers: names("providers"),
    guardrails: names("guardrails", catalog.guardrails),
  };
}

export type Offers = ReturnType<typeof offersOf>;
