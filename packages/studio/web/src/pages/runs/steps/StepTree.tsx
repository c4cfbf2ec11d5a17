import { defaultRangeExtractor, useVirtualizer } from "@tanstack/react-virtual";
import { ChevronRight, ChevronsDownUp, ChevronsUpDown } from "lucide-react";
import {
  type KeyboardEvent,
  memo,
  type ReactNode,
  useEffect,
  useEffectEvent,
  useId,
  useMemo,
  useRef,
  useState,
} from "react";
import { formatDuration, formatTokens, plural } from "@/lib/format";
import { IconButton, SearchInput, statusLook } from "@/ui";
import { KindIcon, toneOfKind } from "./KindIcon";
import styles from "./steps.module.css";
import { type Branch, secondsOf, type Tree, visibleRows } from "./tree";

const ROW_HEIGHT = 30;
const QUIET = ["done", "ok", "completed"];

interface RowProps {
  branch: Branch;
  tree: Tree;
  id: string;
  index: number;
  selected: boolean;
  open: boolean;
}

const Row = memo(function Row({ branch, tree, id, index, selected, open }: RowProps) {
  const { span, depth, children, root = branch } = branch;
  const { icon: Status, tone } = statusLook(span.status);
  const percent = (time: number) => `${(time / (root.end - root.start || 1)) * 100}%`;
  const running = span.status === "running";
  // A graph records a step of its own after a node's agent, under the same name.
  const before = branch.parent?.children[branch.position - 2]?.span;
  const closesNode = span.kind === "function" && before?.kind === "agent" && before.name === span.name;
  return (
    // biome-ignore lint/a11y/useFocusableInteractive: the tree keeps the focus, and names its active row
    <div
      id={id}
      role="treeitem"
      className={styles.step}
      style={{ top: index * ROW_HEIGHT, paddingLeft: 6 + Math.min(depth, 10) * 14 }}
      data-index={index}
      aria-level={depth + 1}
      aria-posinset={branch.position}
      aria-setsize={(branch.parent?.children ?? tree.roots).length}
      aria-selected={selected}
      aria-expanded={children.length ? open : undefined}
    >
      <span className={styles.toggle} data-toggle>
        {children.length > 0 && <ChevronRight />}
      </span>
      <KindIcon kind={span.kind} />
      <span className="sr-only">{span.kind}</span>
      <span className="truncate">{span.name}</span>
      {closesNode && <span className="muted small truncate">graph step</span>}
      <span className="sr-only">{span.status}</span>
      {!QUIET.includes(span.status) && (
        <Status className={running ? "spin" : undefined} data-tone={tone} color="var(--tone)" />
      )}
      <span className={styles.tokens}>{branch.tokens > 0 && `${formatTokens(branch.tokens)} tok`}</span>
      <span className={styles.figure}>{formatDuration(secondsOf(branch))}</span>
      <span className={styles.track} data-tone={tone === "danger" ? tone : toneOfKind(span.kind)}>
        <i
          style={{
            left: percent(branch.start - root.start),
            width: percent((running ? root.end : branch.end) - branch.start),
          }}
        />
      </span>
    </div>
  );
});

interface StepTreeProps {
  tree: Tree;
  selected: string | undefined;
  onSelect: (id: string) => void;
  /** Beside the search box. By default, the number of rows. */
  note?: ReactNode;
}

export function StepTree({ tree, selected, onSelect, note }: StepTreeProps) {
  const prefix = useId();
  const scroller = useRef<HTMLDivElement>(null);
  const [closed, setClosed] = useState<ReadonlySet<string>>(new Set());
  const [search, setSearch] = useState("");
  // The URL follows a moment later, and a second key press must not start from the old place.
  const [cursor, setCursor] = useState(selected);
  const sent = useRef(new Set<string | undefined>());
  useEffect(() => {
    if (!sent.current.has(selected)) setCursor(selected);
    else if (selected === cursor) sent.current.clear();
  }, [selected, cursor]);

  const rows = useMemo(() => visibleRows(tree, closed, search), [tree, closed, search]);
  const at = useMemo(() => rows.findIndex((row) => row.span.id === cursor), [rows, cursor]);
  const virtualizer = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 6,
    // A screen reader needs the active row, even when it is scrolled away.
    rangeExtractor: (range) =>
      [...new Set([...defaultRangeExtractor(range), at])].filter((n) => n >= 0).sort((a, b) => a - b),
  });
  const reveal = useEffectEvent(() => document.getElementById(`${prefix}${at}`)?.scrollIntoView({ block: "nearest" }));
  const found = at >= 0 && cursor;
  useEffect(() => {
    if (found) reveal();
  }, [found]);

  function choose(branch: Branch | undefined) {
    if (!branch || branch.span.id === cursor) return;
    sent.current.add(cursor).add(branch.span.id);
    setCursor(branch.span.id);
    onSelect(branch.span.id);
  }
  function toggle({ span: { id } }: Branch) {
    setClosed(new Set(closed.has(id) ? [...closed].filter((each) => each !== id) : [...closed, id]));
  }
  function onKeyDown(event: KeyboardEvent) {
    const row = rows[at];
    const folds = row && row.children.length > 0;
    const open = folds && !closed.has(row.span.id);
    const page = Math.floor((scroller.current?.clientHeight ?? 0) / ROW_HEIGHT);
    const go = (to: number) => () => choose(rows[Math.max(0, Math.min(rows.length - 1, to))]);
    const act = {
      ArrowDown: go(at + 1),
      ArrowUp: go(at - 1),
      PageDown: go(at + page),
      PageUp: go(at - page),
      Home: go(0),
      End: go(rows.length),
      ArrowRight: () => folds && (open ? go(at + 1)() : toggle(row)),
      ArrowLeft: () => (open ? toggle(row) : choose(row?.parent)),
      Enter: () => folds && toggle(row),
    }[event.key];
    if (!act || event.altKey || event.metaKey) return;
    event.preventDefault();
    act();
  }
  const foldable = () => tree.all.filter((each) => each.children.length && (each.depth > 0 || tree.roots.length > 1));

  return (
    <>
      <div className={`${styles.tools} row`}>
        <SearchInput label="Find a step" value={search} onChange={setSearch} />
        <span className={`${styles.note} muted small number push`}>{note ?? plural(rows.length, "row")}</span>
        <IconButton
          size="sm"
          icon={closed.size ? ChevronsUpDown : ChevronsDownUp}
          label={closed.size ? "Expand all" : "Collapse all"}
          onClick={() => setClosed(new Set(closed.size ? [] : foldable().map((each) => each.span.id)))}
        />
      </div>
      {rows.length === 0 && <p className={`${styles.none} muted`}>{search ? "No step matches." : "No steps yet."}</p>}
      <div
        ref={scroller}
        className={styles.tree}
        hidden={rows.length === 0}
        role="tree"
        aria-label="Steps"
        aria-activedescendant={at >= 0 ? `${prefix}${at}` : undefined}
        tabIndex={0}
        onKeyDown={onKeyDown}
        onClick={(event) => {
          const target = event.target as HTMLElement;
          const row = rows[Number(target.closest<HTMLElement>("[data-index]")?.dataset.index)];
          if (row?.children.length && target.closest("[data-toggle]")) toggle(row);
          else choose(row);
        }}
      >
        <div style={{ height: rows.length * ROW_HEIGHT, position: "relative" }}>
          {virtualizer.getVirtualItems().map(({ index }) => {
            const branch = rows[index] as Branch;
            const state = { index, selected: index === at, open: !closed.has(branch.span.id) };
            return <Row key={branch.span.id} id={`${prefix}${index}`} branch={branch} tree={tree} {...state} />;
          })}
        </div>
      </div>
    </>
  );
}
