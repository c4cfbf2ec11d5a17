import { useQuery } from "@tanstack/react-query";
import { api, unwrap } from "@/api/client";

export function useSession() {
  return useQuery({ queryKey: ["session"], queryFn: () => unwrap(api.GET("/api/session")), staleTime: 60_000 });
}
