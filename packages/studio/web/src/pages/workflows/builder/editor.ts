/** A draft while it is being edited: one history for the canvas, the inspector and the text, and autosave. */

import { ApiError, type Schemas } from "@/api/client";
import { createStore } from "@/ui/store";
import { asMapping, equal, getIn } from "../model/data";
import type { Positions } from "../model/layout";
import { read, type Source } from "../model/source";

type Draft = Schemas["Draft"];

export interface Snapshot {
  yaml: string;
  /** Empty while the layout is automatic. */
  positions: Positions;
}

type Rename = [from: string, to: string];

/** A step of the history, with the renamings of agents that led to it. */
interface Moment {
  snapshot: Snapshot;
  renames: Rename[];
}

export interface DraftServer {
  renameAgent: (from: string, to: string) => Promise<void>;
  load: () => Promise<Draft>;
  save: (change: Schemas["DraftChange"]) => Promise<Draft>;
}

export interface EditorState extends Snapshot {
  /** The last text that parsed, which the canvas goes on showing. */
  source: Source;
  problem: Source["problem"];
  status: "saved" | "saving" | "unparsed" | "failed" | "conflict";
  error?: Error;
  /** The server's draft, as of the last save. */
  draft: Draft;
  canUndo: boolean;
  canRedo: boolean;
}

const SAVE_AFTER_MS = 700;
const RETRY_AFTER_MS = 5000;
const TYPING_PAUSE_MS = 1000;
const MAX_HISTORY = 200;
const TEXT = "text";

function snapshotOf({ yaml, layout }: Pick<Draft, "yaml" | "layout">): Snapshot {
  const isPoint = (point: unknown) => ["x", "y"].every((axis) => Number.isFinite(getIn(point, [axis])));
  const points = Object.entries(asMapping(layout.positions)).filter(([, point]) => isPoint(point));
  return { yaml, positions: Object.fromEntries(points) as Positions };
}

export function createEditor(initial: Draft, server: DraftServer) {
  let [now, draft, source] = [snapshotOf(initial), initial, read(initial.yaml)];
  let saved = now;
  let [past, future]: [Moment[], Moment[]] = [[], []];
  let [renames, savedRenames]: [Rename[], Rename[]] = [[], []];
  let typing: { key?: string; at: number } = { at: 0 };
  let error: Error | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;
  let queue: Promise<unknown> = Promise.resolve();

  const isConflict = () => error instanceof ApiError && error.code === "stale_draft";
  function state(): EditorState {
    const latest = source.text === now.yaml ? source : read(now.yaml);
    if (latest.data) source = latest;
    const pending = error ? "failed" : equal(now, saved) ? "saved" : "saving";
    const status = isConflict() ? "conflict" : latest.problem ? "unparsed" : pending;
    const history = { canUndo: past.length > 0, canRedo: future.length > 0 };
    return { ...now, ...history, source, problem: latest.problem, status, error, draft };
  }
  const store = createStore(state());

  /** Requests go one at a time, so that each has the revision that the one before it gave. */
  function inTurn<T>(request: () => Promise<T>): Promise<T> {
    const result = queue.then(request).finally(() => store.set(state()));
    queue = result.catch(() => undefined);
    return result;
  }

  function saveIn(milliseconds: number) {
    clearTimeout(timer);
    timer = setTimeout(flush, milliseconds);
  }

  /** The server adds the project's definitions that the text names. They are not pushed under a typist's cursor. */
  function settle() {
    if (typing.key === TEXT || !equal(now, saved) || draft.yaml === now.yaml) return;
    now = saved = { ...now, yaml: draft.yaml };
    store.set(state());
  }

  /** Saving the text alone would make a second agent, and leave the first its versions and other workflows. */
  async function saveRenames(wanted: Rename[]) {
    if (equal(wanted, savedRenames)) return;
    if ((await server.load()).revision !== draft.revision) throw new ApiError(409, "stale_draft", "The draft changed.");
    try {
      for (const [from, to] of savedRenames.toReversed()) {
        if (equal(savedRenames, wanted.slice(0, savedRenames.length))) break;
        await server.renameAgent(to, from);
        savedRenames = savedRenames.slice(0, -1);
      }
      for (const rename of wanted.slice(savedRenames.length)) {
        await server.renameAgent(...rename);
        savedRenames = [...savedRenames, rename];
      }
    } finally {
      draft = await server.load();
      saved = snapshotOf(draft);
    }
  }

  async function save() {
    const sent = now;
    if (isConflict() || state().problem) return;
    error = undefined;
    if (equal(sent, saved) && equal(renames, savedRenames)) return;
    try {
      await saveRenames(renames);
      const layout = { ...draft.layout, version: 1, positions: sent.positions };
      draft = await server.save({ yaml: sent.yaml, layout, revision: draft.revision });
      saved = sent;
      settle();
    } catch (thrown) {
      error = thrown as Error;
      if (error instanceof ApiError && (error.status === 0 || error.status >= 500)) saveIn(RETRY_AFTER_MS);
    }
  }

  /** Saves now, and says whether the server has everything. */
  async function flush(): Promise<boolean> {
    clearTimeout(timer);
    await inTurn(save);
    return store.get().status === "saved";
  }

  function show(next: Snapshot) {
    now = next;
    if (!isConflict()) error = undefined;
    store.set(state());
    saveIn(SAVE_AFTER_MS);
  }

  function change(part: Partial<Snapshot>, key?: string) {
    const next = { ...now, ...part };
    if (equal(next, now)) return;
    const continues = key !== undefined && key === typing.key && Date.now() - typing.at < TYPING_PAUSE_MS;
    if (!continues) past = [...past.slice(-MAX_HISTORY), { snapshot: now, renames }];
    [future, typing] = [[], { key, at: Date.now() }];
    show(next);
  }

  function travel(from: Moment[], to: Moment[]) {
    const next = from.pop();
    if (!next) return;
    to.push({ snapshot: now, renames });
    [renames, typing] = [next.renames, { at: 0 }];
    show(next.snapshot);
  }

  function accept(theirs: Draft) {
    [draft, saved, error] = [theirs, snapshotOf(theirs), undefined];
  }

  return {
    get: store.get,
    useState: store.useValue,
    change,
    type: (yaml: string) => change({ yaml }, TEXT),
    endTyping() {
      typing = { at: 0 };
      settle();
    },
    flush,
    undo: () => travel(past, future),
    redo: () => travel(future, past),
    /** Shows the server's draft. Undo brings back what was here. */
    takeTheirs: () =>
      inTurn(async () => {
        accept(await server.load());
        change(saved);
        renames = savedRenames;
      }),
    /** Saves what is here over the server's draft. */
    keepMine: () =>
      inTurn(async () => {
        accept(await server.load());
        await save();
      }),
    /** Renames an agent on the server, and then in the text by `edit`. Undo takes back both. */
    renameAgent: (from: string, to: string, edit: () => void) =>
      inTurn(async () => {
        await server.renameAgent(from, to);
        edit();
        renames = savedRenames = [...savedRenames, [from, to]];
        accept(await server.load());
        await save();
      }),
    /** Follows changes made elsewhere, unless there are some here. */
    refresh: () =>
      inTurn(async () => {
        const theirs = await server.load();
        if (!equal(now, saved)) return;
        if (theirs.revision === draft.revision) draft = theirs;
        else {
          accept(theirs);
          [now, past, future] = [saved, [], []];
        }
      }),
    /** Picks up unsaved work that began at `revision`. */
    resume(work: Snapshot, revision: string) {
      if (equal(work, now)) return;
      draft = { ...draft, revision };
      change(work);
    },
    stop: () => clearTimeout(timer),
  };
}

export type Editor = ReturnType<typeof createEditor>;
