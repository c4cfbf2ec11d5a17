import { useCallback } from "react";
import { useSearchParams } from "react-router";

/** State kept in the URL's query, so that a view can be shared. Values equal to their default are left out. */
export function useFilters<Name extends string>(defaults: Record<Name, string>) {
  const [params, setParams] = useSearchParams();
  const initial = JSON.stringify(defaults);
  const entries = Object.entries<string>(defaults).map(([name, value]) => [name, params.get(name) ?? value]);

  const change = useCallback(
    (changes: Partial<Record<Name, string>>, { push = false } = {}) => {
      const fallback: Record<string, string> = JSON.parse(initial);
      // Read afresh, or the second of two quick changes would undo the first.
      const next = new URLSearchParams(window.location.search);
      for (const [name, value] of Object.entries<string | undefined>(changes)) {
        if (value === undefined || value === fallback[name]) next.delete(name);
        else next.set(name, value);
      }
      setParams(next, { replace: !push });
    },
    [initial, setParams],
  );
  return [Object.fromEntries(entries) as Record<Name, string>, change] as const;
}
