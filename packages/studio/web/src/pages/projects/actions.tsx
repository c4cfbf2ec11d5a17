import { Sparkles } from "lucide-react";
import { useNavigate } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { queryClient, useAction } from "@/api/queries";
import { download } from "@/lib/download";
import { projectPath } from "@/lib/project";
import { Button, type ButtonProps } from "@/ui";

/** Goes to a project that was just made. */
export function useOpenProject() {
  const navigate = useNavigate();
  return async ({ id }: Schemas["Project"]) => {
    await queryClient.invalidateQueries({ queryKey: ["projects"] });
    await navigate(projectPath(id));
  };
}

export function useDuplicateProject(project_id: string) {
  return useAction(
    () => unwrap(api.POST("/api/projects/{project_id}/duplicate", { params: { path: { project_id } }, body: {} })),
    { done: "Project duplicated", onSuccess: useOpenProject(), refresh: [] },
  );
}

export function useExportProject(project_id: string) {
  return useAction(() => unwrap(api.GET("/api/projects/{project_id}/export", { params: { path: { project_id } } })), {
    onSuccess: ({ filename, yaml }) => download(filename, yaml),
    refresh: [],
  });
}

export function ExampleButton(props: ButtonProps) {
  const open = useOpenProject();
  const create = useAction(() => unwrap(api.POST("/api/examples")), {
    onSuccess: ({ project }) => open(project),
    refresh: [],
  });
  return (
    <Button icon={Sparkles} busy={create.isPending} onClick={() => create.mutate()} {...props}>
      Add the example project
    </Button>
  );
}
