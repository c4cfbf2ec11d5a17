import { diffLines, diffWordsWithSpace } from "diff";
import { type ReactNode, useMemo, useState } from "react";
import { plural } from "@/lib/format";
import { Button } from "./Button";
import styles from "./TextDiff.module.css";

interface Line {
  number: number;
  text: string;
}

interface Pair {
  before?: Line;
  after?: Line;
  changed: boolean;
}

/** Unchanged lines that stay in view around a change. */
const CONTEXT = 3;
const MOST_MILLISECONDS = 500;

const keyOf = (line: string) => line.split(":")[0];

function pairUp(before: string, after: string): Pair[] {
  const ended = (text: string) => (text && !text.endsWith("\n") ? `${text}\n` : text);
  const parts = diffLines(ended(before), ended(after), { timeout: MOST_MILLISECONDS }) ?? [
    { value: before, removed: true, added: false },
    { value: after, removed: false, added: true },
  ];
  const pairs: Pair[] = [];
  let [left, right] = [0, 0];
  // The first removed line that no added line stands beside yet.
  let unpaired = 0;
  for (const { value, added, removed } of parts) {
    const lines = value.replace(/\n$/, "").split("\n");
    const keys = lines.map(keyOf);
    for (const [index, text] of lines.entries()) {
      if (removed) {
        pairs.push({ before: { number: ++left, text }, changed: true });
      } else if (added) {
        // A removed line waits for an added one with the same key, if one is still to come.
        const waiting = pairs[unpaired]?.before;
        if (waiting && keys.indexOf(keyOf(waiting.text), index) > index) pairs.splice(unpaired, 0, { changed: true });
        pairs[unpaired] = { ...pairs[unpaired], after: { number: ++right, text }, changed: true };
        unpaired++;
      } else {
        unpaired = pairs.push({ before: { number: ++left, text }, after: { number: ++right, text }, changed: false });
      }
    }
  }
  return pairs;
}

function marked({ before, after, changed }: Pair, side: "before" | "after"): ReactNode {
  const line = side === "before" ? before : after;
  if (!changed || !line) return line?.text;
  const Mark = side === "before" ? "del" : "ins";
  const words = before && after && diffWordsWithSpace(before.text, after.text, { maxEditLength: 60 });
  if (!words) return <Mark className={styles.whole}>{line.text}</Mark>;
  let offset = 0;
  return words
    .filter((word) => !(side === "before" ? word.added : word.removed))
    .map(({ value, added, removed }) => {
      offset += value.length;
      return added || removed ? <Mark key={offset}>{value}</Mark> : value;
    });
}

/** Two texts side by side, with the changed words marked and long unchanged stretches folded. */
export function TextDiff({ before, after, labels }: { before: string; after: string; labels: [string, string] }) {
  const pairs = useMemo(() => pairUp(before, after), [before, after]);
  const [unfolded, setUnfolded] = useState(false);
  const shown = pairs.map(
    (_, index) =>
      unfolded || pairs.slice(Math.max(0, index - CONTEXT), index + CONTEXT + 1).some((pair) => pair.changed),
  );

  function row(pair: Pair, index: number) {
    if (shown[index]) {
      return (
        <tr key={index}>
          <td className={styles.number}>{pair.before?.number}</td>
          <td className={pair.changed && pair.before ? styles.removed : undefined}>{marked(pair, "before")}</td>
          <td className={styles.number}>{pair.after?.number}</td>
          <td className={pair.changed && pair.after ? styles.added : undefined}>{marked(pair, "after")}</td>
        </tr>
      );
    }
    if (shown[index - 1] === false) return null;
    const end = shown.indexOf(true, index);
    return (
      <tr key={index}>
        <td colSpan={4} className={styles.fold}>
          <Button variant="ghost" size="sm" onClick={() => setUnfolded(true)}>
            Show {plural((end < 0 ? pairs.length : end) - index, "unchanged line")}
          </Button>
        </td>
      </tr>
    );
  }
  return (
    <div className="table-scroll" tabIndex={0}>
      <table className={styles.diff} aria-label={labels.join(" and ")}>
        <colgroup>
          <col className={styles.gutter} />
          <col />
          <col className={styles.gutter} />
          <col />
        </colgroup>
        <thead>
          <tr>
            <th colSpan={2}>{labels[0]}</th>
            <th colSpan={2}>{labels[1]}</th>
          </tr>
        </thead>
        <tbody>{pairs.map(row)}</tbody>
      </table>
    </div>
  );
}
