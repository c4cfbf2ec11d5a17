import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { ApiError, type Schemas } from "@/api/client";
import { random } from "../model/random.test-support";
import { createEditor } from "./editor";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** An editor on a server that takes 300 ms to answer. */
function start() {
  const draft: Schemas["Draft"] = {
    yaml: "a: 0",
    layout: {},
    revision: "r",
    issues: [],
    changed: false,
    read_only: false,
  };
  const server = { draft, away: false, saves: 0, adds: "" };
  const editor = createEditor(draft, {
    renameAgent: async () => undefined,
    load: async () => server.draft,
    async save({ yaml, layout, revision }) {
      await new Promise((resolve) => setTimeout(resolve, 300));
      if (server.away) throw new ApiError(0, "offline", "Away.");
      if (revision !== server.draft.revision) throw new ApiError(409, "stale_draft", "Stale.");
      server.draft = { ...draft, yaml: yaml + server.adds, layout: layout ?? {}, revision: `r${++server.saves}` };
      return server.draft;
    },
  });
  return { editor, server };
}

test("whatever the timing and the outages, the server ends with the last text, and never gets a broken one", async () => {
  for (let seed = 0; seed < 60; seed++) {
    const [choose, { editor, server }] = [random(seed), start()];
    for (let step = 1; step < 25; step++) {
      server.away = choose.below(5) === 0;
      const type = (text: string) => () => editor.type(text);
      void choose.pick([type(`a: ${step}`), type("a: ["), editor.undo, editor.redo, editor.flush, editor.refresh])();
      await vi.advanceTimersByTimeAsync(choose.below(1500));
      expect(server.draft.yaml).not.toContain("[");
      expect(editor.get().status).not.toBe("conflict");
    }
    server.away = false;
    if (editor.get().problem) editor.type("a: last");
    await vi.runAllTimersAsync();
    expect([editor.get().status, server.draft.yaml], `seed ${seed}`).toEqual(["saved", editor.get().yaml]);
  }
});

test("a burst of typing is one save and one step of undo", async () => {
  const { editor, server } = start();
  for (const text of ["a: 1", "a: 12", "a: 123"]) editor.type(text);
  await vi.runAllTimersAsync();
  editor.undo();
  expect([server.saves, editor.get().yaml, editor.get().canUndo]).toEqual([1, "a: 0", false]);
});

test("what the server adds to the text waits until the typist leaves it", async () => {
  const { editor, server } = start();
  server.adds = "\nb: 1";
  editor.type("a: 1");
  await vi.runAllTimersAsync();
  expect(editor.get().yaml).toBe("a: 1");
  editor.endTyping();
  expect(editor.get()).toMatchObject({ yaml: "a: 1\nb: 1", status: "saved" });
});
