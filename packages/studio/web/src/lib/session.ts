import { useQuery } from "@tanstack/react-query";
import { api, unwrap } from "@/api/client";

export function useSession() {
  return useQuery({ queryKey: ["session"], queryFn: () => unwrap(api.GET("/api/session")), staleTime: 60_000 });
}

const DESTINATION = "stretto.destination";

/** Single sign-on leaves the app, and comes back to its root. */
export function rememberDestination(path: string) {
  sessionStorage.setItem(DESTINATION, path);
}

export function takeDestination(): string | null {
  const path = sessionStorage.getItem(DESTINATION);
  sessionStorage.removeItem(DESTINATION);
  return path;
}
