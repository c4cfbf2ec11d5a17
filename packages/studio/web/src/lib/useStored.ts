import { useCallback, useSyncExternalStore } from "react";

function subscribe(listener: () => void) {
  window.addEventListener("storage", listener);
  return () => window.removeEventListener("storage", listener);
}

/** A preference that this browser remembers, shared between components and tabs. */
export function useStored<T extends string = string>(name: string, fallback: NoInfer<T>) {
  const key = `stretto.${name}`;
  const value = useSyncExternalStore(subscribe, () => (localStorage.getItem(key) as T | null) ?? fallback);
  const store = useCallback(
    (next: T) => {
      localStorage.setItem(key, next);
      window.dispatchEvent(new StorageEvent("storage", { key }));
    },
    [key],
  );
  return [value, store] as const;
}
