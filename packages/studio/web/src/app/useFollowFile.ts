import { useQuery } from "@tanstack/react-query";
import { api, type Schemas, unwrap } from "@/api/client";
import { queryClient } from "@/api/queries";
import { FILE_CHECK_MS } from "@/lib/project";

/** Loads what is on screen again whenever the server has taken in an edit of the project's file. */
export function useFollowFile(project: Schemas["Project"] | undefined) {
  const path = { project_id: project?.id ?? "" };
  useQuery({
    queryKey: ["file", path],
    async queryFn({ queryKey }) {
      const { yaml } = await unwrap(api.GET("/api/projects/{project_id}/export", { params: { path } }));
      const before = queryClient.getQueryData(queryKey) ?? yaml;
      if (before !== yaml) void queryClient.invalidateQueries({ predicate: (query) => query.queryKey[0] !== "file" });
      return yaml;
    },
    enabled: Boolean(project?.file),
    refetchInterval: FILE_CHECK_MS,
    // The file is edited in another window, so this one is looked at again at once.
    staleTime: 0,
    notifyOnChangeProps: [],
  });
}
