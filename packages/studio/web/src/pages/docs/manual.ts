import { useQuery } from "@tanstack/react-query";
import { api, type Schemas, unwrap } from "@/api/client";

export const FRONT_PAGE = "index.md";

export function useDocs(q?: string) {
  return useQuery({
    queryKey: ["docs", q],
    queryFn: () => unwrap(api.GET("/api/docs", { params: { query: { q } } })),
    staleTime: 60_000,
  });
}

export function useDoc(path: string, enabled = true) {
  return useQuery({
    queryKey: ["doc", path],
    queryFn: () => unwrap(api.GET("/api/docs/page", { params: { query: { path } } })),
    staleTime: 60_000,
    enabled,
  });
}

export function addressOf(path: string): string {
  return path === FRONT_PAGE ? "/docs" : `/docs/${path.replace(/\.md$/, "")}`;
}

/** Where a relative link on the page `from` leads, or `undefined` if that is outside the manual. */
export function follow(from: string, link: string): { path: string; hash: string } | undefined {
  const { pathname, hash } = new URL(link, `file:///manual/${from}`);
  return pathname.startsWith("/manual/") ? { path: decodeURI(pathname.slice("/manual/".length)), hash } : undefined;
}

/** The front page has a table with a group of links in each row. Pages that it leaves out come last. */
export function contents(front: string, pages: Schemas["DocEntry"][]) {
  const unlisted = new Map(pages.map(({ path, title }) => [path, title]));
  unlisted.delete(FRONT_PAGE);
  const groups = [...front.matchAll(/^\| *([^|[]+?) *\|(.+)/gm)].map(([, name = "", row = ""]) => ({
    name,
    links: [...row.matchAll(/\[([^\]]+)\]\(([^)]+)\)/g)]
      .map(([, title = "", path = ""]) => ({ path, title: title.replaceAll("`", "") }))
      .filter(({ path }) => unlisted.delete(path)),
  }));
  const rest = [...unlisted].map(([path, title]) => ({ path, title }));
  return [...groups, { name: groups.length ? "More" : "Pages", links: rest }].filter(({ links }) => links.length > 0);
}
