import { GitBranch, type LucideIcon, Plus, Repeat, Search, UserCheck } from "lucide-react";
import { memo, useCallback, useState } from "react";
import { Input } from "@/ui";
import { moveFocus } from "@/ui/keys";
import { DRAGGED } from "../canvas/Canvas";
import { ICONS } from "../canvas/icons";
import type { Piece } from "../model/pieces";
import styles from "./builder.module.css";
import { useBuilder } from "./context";

interface Item {
  piece: Piece;
  title: string;
  detail: string;
  icon: LucideIcon;
}

const NEW: Item = { piece: { kind: "new" }, title: "New agent", detail: "A model with a prompt", icon: Plus };
const FLOW: Item[] = [
  { piece: { kind: "branch" }, title: "Branch", detail: "Go on only if…", icon: GitBranch },
  { piece: { kind: "each" }, title: "For each", detail: "Once for every item", icon: Repeat },
  { piece: { kind: "approval" }, title: "Approval", detail: "Wait for a person first", icon: UserCheck },
];

type RowProps = Omit<Item, "piece"> & { piece: string; locked: boolean; onAdd: (piece: string) => void };

const Row = memo(function Row({ piece, title, detail, icon: Icon, locked, onAdd }: RowProps) {
  return (
    <button
      type="button"
      className={styles.piece}
      data-kind={JSON.parse(piece).kind}
      title={detail}
      disabled={locked}
      draggable={!locked}
      onDragStart={(event) => event.dataTransfer.setData(DRAGGED, piece)}
      onClick={() => onAdd(piece)}
    >
      <Icon />
      <span>
        <span className="sr-only">Add </span>
        <span className="truncate">{title}</span>
        {detail && (
          <small className="truncate" aria-hidden>
            {detail}
          </small>
        )}
      </span>
    </button>
  );
});

export function Library({ selected }: { selected?: string }) {
  const { diagram, offers, locked, add } = useBuilder();
  const [query, setQuery] = useState("");
  const onAdd = useCallback((piece: string) => add(JSON.parse(piece), { id: selected }), [add, selected]);
  const named = (kind: "agent" | "workflow" | "tool"): Item[] =>
    offers[`${kind}s`].map(({ name, detail }) => ({ piece: { kind, name }, title: name, detail, icon: ICONS[kind] }));
  const matches = (item: Item) => `${item.title} ${item.detail}`.toLowerCase().includes(query.trim().toLowerCase());
  const isNamed = (item: Item) => Number(item.title.toLowerCase().startsWith(query.trim().toLowerCase()));
  const sections = Object.entries({
    Blocks: [NEW, ...(diagram.free ? FLOW : [])],
    Agents: named("agent"),
    Tools: named("tool"),
    Workflows: named("workflow"),
  })
    .map(([heading, items]) => ({ heading, items: items.filter(matches) }))
    .filter(({ items }) => items.length);

  return (
    <section
      className={styles.library}
      aria-label="Library"
      onKeyDown={(event) => event.key.startsWith("Arrow") && moveFocus(event, "ArrowUp", "ArrowDown")}
    >
      <div className="search-input">
        <Search />
        <Input
          type="search"
          aria-label="Search the library"
          placeholder="Search"
          value={query}
          onChange={(event) => setQuery(event.target.value)}
          onKeyDown={(event) => {
            const [best] = sections.flatMap(({ items }) => items).sort((a, b) => isNamed(b) - isNamed(a));
            if (event.key !== "Enter" || !best || locked) return;
            add(best.piece, { id: selected });
            setQuery("");
          }}
        />
      </div>
      <div className={styles.pieces}>
        {sections.map(({ heading, items }) => (
          <div key={heading}>
            <h2>{heading}</h2>
            {items.map((item) => (
              <Row key={item.title} {...item} piece={JSON.stringify(item.piece)} locked={locked} onAdd={onAdd} />
            ))}
          </div>
        ))}
        {!sections.length && <p className="muted small">Nothing matches.</p>}
      </div>
    </section>
  );
}
