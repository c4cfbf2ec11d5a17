/** Steps as a tree. A run's record and a trace's events both come to this. */

export interface Span {
  id: string;
  parent: string | null;
  kind: string;
  name: string;
  status: string;
  /** In milliseconds since 1970. There is no end while it runs. */
  start: number;
  end?: number;
  /** What the step itself used. A `null` cost is unknown. */
  tokens?: number;
  cost?: number | null;
}

export interface Branch<S extends Span = Span> {
  span: S;
  parent?: Branch<S>;
  root?: Branch<S>;
  children: Branch<S>[];
  depth: number;
  /** Among its siblings, from 1. */
  position: number;
  /** These include the steps inside it. */
  start: number;
  end: number;
  tokens: number;
  cost: number | null;
  calls: number;
}

export interface Tree<S extends Span = Span> {
  roots: Branch<S>[];
  /** Each step, followed by those inside it. */
  all: Branch<S>[];
  byId: Map<string, Branch<S>>;
}

export function buildTree<S extends Span>(spans: Iterable<S>, { newestFirst = false } = {}): Tree<S> {
  const byId = new Map<string, Branch<S>>();
  for (const span of spans) {
    const { start, end = start, tokens = 0, cost = 0 } = span;
    const calls = span.kind === "model" ? 1 : 0;
    byId.set(span.id, {
      span,
      parent: undefined,
      root: undefined,
      children: [],
      depth: 0,
      position: 0,
      start,
      end,
      tokens,
      cost,
      calls,
    });
  }
  const roots: Branch<S>[] = [];
  for (const branch of byId.values()) {
    branch.parent = byId.get(branch.span.parent ?? "");
    (branch.parent?.children ?? roots).push(branch);
  }

  // Without recursion, since a file can nest to any depth.
  const all: Branch<S>[] = [];
  const ahead: Branch<S>[] = [];
  function queue(siblings: Branch<S>[], depth: number) {
    siblings.sort((a, b) => (newestFirst && depth === 0 ? b.start - a.start : a.start - b.start));
    for (let position = siblings.length; position > 0; position--)
      ahead.push(Object.assign(siblings[position - 1] as Branch<S>, { depth, position }));
  }
  queue(roots, 0);
  for (let branch = ahead.pop(); branch; branch = ahead.pop()) {
    branch.root = branch.parent?.root ?? branch;
    all.push(branch);
    queue(branch.children, branch.depth + 1);
  }

  for (const { parent, start, end, tokens, cost, calls } of all.toReversed()) {
    if (!parent) continue;
    parent.start = Math.min(parent.start, start);
    parent.end = Math.max(parent.end, end);
    parent.tokens += tokens;
    parent.calls += calls;
    parent.cost = parent.cost === null || cost === null ? null : parent.cost + cost;
  }
  return { roots, all, byId };
}

/** The rows to show: those not inside a closed step or, when searching, the matches and what holds them. */
export function visibleRows<S extends Span>(tree: Tree<S>, closed: ReadonlySet<string>, search: string): Branch<S>[] {
  let rows = tree.all;
  if (search) {
    const words = search.toLowerCase().split(/\s+/);
    const kept = new Set<Branch<S> | undefined>();
    for (const branch of rows.toReversed()) {
      const text = `${branch.span.name} ${branch.span.kind} ${branch.span.status}`.toLowerCase();
      if (kept.has(branch) || words.every((word) => text.includes(word))) kept.add(branch).add(branch.parent);
    }
    rows = rows.filter((branch) => kept.has(branch));
  }
  if (closed.size === 0) return rows;
  let hiddenBelow = Infinity;
  return rows.filter((branch) => {
    if (branch.depth > hiddenBelow) return false;
    hiddenBelow = closed.has(branch.span.id) ? branch.depth : Infinity;
    return true;
  });
}

export function secondsOf({ span, start, end }: Branch): number | undefined {
  return span.status === "running" || (span.end === undefined && end === start) ? undefined : (end - start) / 1000;
}
