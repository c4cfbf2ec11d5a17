import { useEffect, useRef } from "react";
import { useBlocker } from "react-router";
import { confirm } from "@/ui";
import type { Editor } from "./editor";

/** Saves before the user leaves, and lets no unsaved work go without a word. */
export function useLeaving(editor: Editor, id: string) {
  const isLeaving = useRef(false);
  const blocker = useBlocker(
    ({ currentLocation, nextLocation }) =>
      currentLocation.pathname !== nextLocation.pathname && editor.get().status !== "saved",
  );
  useEffect(() => {
    if (blocker.state !== "blocked") return;
    const question = { title: "Leave without saving?", action: "Leave", danger: true };
    void (async () => {
      const mayLeave =
        (await editor.flush()) || (await confirm({ ...question, message: "Your latest changes could not be saved." }));
      isLeaving.current = mayLeave;
      (mayLeave ? blocker.proceed : blocker.reset)();
    })();
  }, [blocker, editor]);

  useEffect(() => {
    const key = `stretto.unsaved.${id}`;
    const kept = JSON.parse(sessionStorage.getItem(key) ?? "null");
    sessionStorage.removeItem(key);
    if (kept?.version === 1) editor.resume({ yaml: kept.yaml, positions: kept.positions }, kept.revision);

    const listening = new AbortController();
    const on = (type: string, listener: (event: Event) => unknown) =>
      window.addEventListener(type, listener, listening);
    on("beforeunload", (event) => {
      if (editor.get().status === "saved") return;
      void editor.flush();
      event.preventDefault();
    });
    // A reload comes back to what was being typed, and so does signing in after the session has ended.
    const keep = () => {
      const { status, yaml, positions, draft } = editor.get();
      const work = JSON.stringify({ version: 1, yaml, positions, revision: draft.revision });
      if (status !== "saved") sessionStorage.setItem(key, work);
    };
    on("pagehide", keep);
    on("visibilitychange", () => document.hidden && editor.flush());
    on("focus", () => editor.refresh().catch(() => undefined));
    return () => {
      if (!isLeaving.current) keep();
      listening.abort();
      editor.stop();
    };
  }, [editor, id]);
}
