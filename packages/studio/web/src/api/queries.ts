import {
  keepPreviousData,
  MutationCache,
  QueryCache,
  QueryClient,
  type QueryKey,
  useInfiniteQuery,
  useMutation,
} from "@tanstack/react-query";
import { useMemo } from "react";
import { createStore } from "@/ui/store";
import { toast } from "@/ui/toast";
import { ApiError } from "./client";

/** Once the session turns out to have ended, `RequireSession` leads to the sign-in page. */
function noticeSignOut(error: Error) {
  if (error instanceof ApiError && error.status === 401)
    void queryClient.invalidateQueries({ queryKey: ["session"] }, { cancelRefetch: false });
}

/** Whether the server has stopped answering. */
export const offline = createStore(false);

/** Much may have happened while the server was away, so everything on screen loads again. */
function noticeReturn() {
  if (!offline.get()) return;
  offline.set(false);
  void queryClient.invalidateQueries(undefined, { cancelRefetch: false });
}

export const queryClient = new QueryClient({
  queryCache: new QueryCache({
    onError(error, query) {
      if (error instanceof ApiError && error.status === 0) offline.set(true);
      if (query.queryKey[0] !== "session") noticeSignOut(error);
    },
    onSuccess: noticeReturn,
  }),
  mutationCache: new MutationCache({ onError: noticeSignOut }),
  defaultOptions: {
    // The server is often on this machine, so being offline is no reason to wait.
    queries: {
      networkMode: "always",
      staleTime: 2_000,
      retry: (failures, error) => failures < 2 && error instanceof ApiError && [0, 503].includes(error.status),
    },
    mutations: { networkMode: "always" },
  },
});

export interface PageOf<T> {
  items: T[];
  next: string | null;
}

/** A list that loads a page at a time. `items` holds what has come so far. */
export function usePages<T>(
  queryKey: QueryKey,
  load: (cursor: string | undefined, signal: AbortSignal) => Promise<PageOf<T>>,
  options: {
    enabled?: boolean;
    refetchInterval?: number | false;
    gcTime?: number;
    refetchOnWindowFocus?: boolean;
  } = {},
) {
  const query = useInfiniteQuery({
    queryKey,
    queryFn: ({ pageParam, signal }) => load(pageParam, signal),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next ?? undefined,
    placeholderData: keepPreviousData,
    ...options,
  });
  const items = useMemo(() => query.data?.pages.flatMap((page) => page.items) ?? [], [query.data]);
  return { ...query, items };
}

export type Pages<T> = ReturnType<typeof usePages<T>>;

/** Every page of a list that is known to be short, such as the choices of a select. */
export async function allPages<T>(load: (cursor: string | undefined) => Promise<PageOf<T>>): Promise<T[]> {
  const items: T[] = [];
  let cursor: string | undefined;
  do {
    const page = await load(cursor);
    items.push(...page.items);
    cursor = page.next ?? undefined;
  } while (cursor);
  return items;
}

interface ActionOptions<Result, Input> {
  /** A toast for when it worked. */
  done?: string;
  onSuccess?: (result: Result, input: Input) => unknown;
  /** The caller shows `error` itself, so no toast is needed. */
  inline?: boolean;
  /** The keys to load again. By default all of them; after a deletion, name the lists. */
  refresh?: QueryKey[];
}

/** A change on the server. It reports failure, and reloads what is on screen. */
export function useAction<Result, Input = void>(
  act: (input: Input) => Promise<Result>,
  { done, onSuccess, inline, refresh = [[]] }: ActionOptions<Result, Input> = {},
) {
  return useMutation({
    mutationFn: act,
    onSuccess: async (result, input) => {
      if (done) toast(done);
      await onSuccess?.(result, input);
      await Promise.all(refresh.map((queryKey) => queryClient.invalidateQueries({ queryKey })));
    },
    onError: (error) => inline || toast(error.message, "danger"),
  });
}
