import { Copy, Download, Pencil, Trash2 } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { download } from "@/lib/download";
import { useProject } from "@/lib/project";
import { confirm, Menu } from "@/ui";
import { NameDialog } from "./parts";

export function AgentMenu({ agent }: { agent: Schemas["Agent"] }) {
  const project = useProject();
  const navigate = useNavigate();
  const [renaming, setRenaming] = useState(false);
  const params = { path: { agent_id: agent.id } };
  const rename = useAction((name: string) => unwrap(api.PATCH("/api/agents/{agent_id}", { params, body: { name } })), {
    inline: true,
    onSuccess: () => setRenaming(false),
  });
  const duplicate = useAction(() => unwrap(api.POST("/api/agents/{agent_id}/duplicate", { params, body: {} })), {
    done: "Agent duplicated",
    onSuccess: ({ id }) => navigate(project.path(`agents/${id}`)),
  });
  const exportIt = useAction(() => unwrap(api.GET("/api/agents/{agent_id}/export", { params })), {
    onSuccess: ({ filename, yaml }) => download(filename, yaml),
    refresh: [],
  });
  const remove = useAction(() => unwrap(api.DELETE("/api/agents/{agent_id}", { params })), {
    done: "Agent deleted",
    onSuccess: () => navigate(project.path("agents")),
    refresh: [["agents"]],
  });
  const question = {
    title: `Delete ${agent.name}?`,
    message: "Its draft and its versions are erased.",
    action: "Delete",
    danger: true,
  };
  return (
    <>
      <Menu
        label={`Actions for ${agent.name}`}
        items={[
          project.canEdit && { label: "Rename", icon: Pencil, onSelect: () => setRenaming(true) },
          project.canEdit && { label: "Duplicate", icon: Copy, onSelect: () => duplicate.mutate() },
          { label: "Export YAML", icon: Download, onSelect: () => exportIt.mutate() },
          project.canEdit && {
            label: "Delete",
            icon: Trash2,
            danger: true,
            divided: true,
            onSelect: async () => (await confirm(question)) && remove.mutate(),
          },
        ]}
      />
      {renaming && (
        <NameDialog
          title="Rename the agent"
          action="Rename"
          initial={agent.name}
          save={rename}
          onClose={() => setRenaming(false)}
        />
      )}
    </>
  );
}
