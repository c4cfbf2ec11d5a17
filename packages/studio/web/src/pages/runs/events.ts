import { useEffect, useEffectEvent, useState } from "react";
import type { Schemas } from "@/api/client";

const RETRY_MS = 3_000;

interface Following<T> {
  url: (lastId: string) => string;
  onEvent: (event: T) => void;
  onConnected?: (connected: boolean) => void;
}

/**
 * Follows a stream of Server-Sent Events until the returned function is called. A browser allows six
 * connections to a server over all its tabs, so a hidden tab gives its own up, and catches up later.
 */
export function follow<T>({ url, onEvent, onConnected }: Following<T>): () => void {
  let source: EventSource | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;
  let lastId = "";
  function close() {
    source?.close();
    clearTimeout(timer);
  }
  function open() {
    close();
    if (document.hidden) return;
    source = new EventSource(url(lastId));
    source.onopen = () => onConnected?.(true);
    source.onmessage = (message) => {
      lastId = message.lastEventId || lastId;
      onEvent(JSON.parse(message.data));
    };
    // The browser's own retry gives up for good on an error status, as from a proxy during a restart.
    source.onerror = () => {
      close();
      onConnected?.(false);
      timer = setTimeout(open, RETRY_MS);
    };
  }
  open();
  document.addEventListener("visibilitychange", open);
  return () => {
    close();
    document.removeEventListener("visibilitychange", open);
  };
}

/**
 * Hands over the project's new and changed runs, twice a second at most. Each new connection gives an empty
 * batch, since changes may have been missed before it. Returns whether the stream is connected.
 */
export function useRunChanges(project: string, onChanges: (runs: Schemas["RunSummary"][]) => void): boolean {
  const [connected, setConnected] = useState(true);
  const tell = useEffectEvent(onChanges);
  useEffect(() => {
    const batch = new Map<string, Schemas["RunSummary"]>();
    let timer: ReturnType<typeof setTimeout> | undefined;
    function soon() {
      timer ??= setTimeout(() => {
        timer = undefined;
        tell([...batch.values()]);
        batch.clear();
      }, 500);
    }
    const stop = follow<Schemas["ProjectEvent"]>({
      url: (after) => `/api/events?${new URLSearchParams({ project, ...(after && { after }) })}`,
      onEvent: ({ run }) => {
        batch.set(run.id, run);
        soon();
      },
      onConnected: (now) => {
        setConnected(now);
        if (now) soon();
      },
    });
    return () => {
      stop();
      clearTimeout(timer);
    };
  }, [project]);
  return connected;
}
