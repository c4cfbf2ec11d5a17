import { useSyncExternalStore } from "react";

/** A value that plain functions can set and components can follow. */
export function createStore<T>(value: T) {
  const listeners = new Set<() => void>();
  const get = () => value;
  function subscribe(listener: () => void) {
    listeners.add(listener);
    return () => listeners.delete(listener);
  }
  function set(next: T) {
    value = next;
    for (const listener of listeners) listener();
  }
  return { get, set, useValue: () => useSyncExternalStore(subscribe, get) };
}
