import { useQuery } from "@tanstack/react-query";
import { useParams } from "react-router";
import { api, unwrap } from "@/api/client";
import { useProject } from "@/lib/project";
import { ErrorState, Loading, Page } from "@/ui";
import { AgentEditor } from "./AgentEditor";

export default function AgentPage() {
  const project = useProject();
  const agent_id = useParams().id ?? "";
  const params = { path: { agent_id } };
  const agent = useQuery({
    queryKey: ["agent", agent_id],
    queryFn: () => unwrap(api.GET("/api/agents/{agent_id}", { params })),
  });
  const draft = useQuery({
    queryKey: ["agent", agent_id, "draft"],
    queryFn: () => unwrap(api.GET("/api/agents/{agent_id}/draft", { params })),
  });
  if (agent.data && draft.data) return <AgentEditor key={agent_id} agent={agent.data} draft={draft.data} />;
  const failed = agent.error ? agent : draft;
  return (
    <Page title="Agent" breadcrumbs={[{ label: "Agents", to: project.path("agents") }]}>
      {failed.error ? <ErrorState error={failed.error} retry={failed.refetch} /> : <Loading />}
    </Page>
  );
}
