import { type CSSProperties, type PointerEvent, type ReactNode, useRef } from "react";
import { useStored } from "@/lib/useStored";

interface SplitProps {
  /** The position is remembered under this name. */
  name: string;
  /** The first pane's width, in percent. */
  initial?: number;
  children: [ReactNode, ReactNode];
}

/** Two panes side by side, or one above the other on a phone. It fills a `flush` page. */
export function Split({ name, initial = 45, children: [first, second] }: SplitProps) {
  const box = useRef<HTMLDivElement>(null);
  const [stored, store] = useStored(`split.${name}`, String(initial));
  const percent = Number(stored);
  const resize = (to: number) => store(Math.min(85, Math.max(15, to)).toFixed(1));

  function drag(event: PointerEvent) {
    if (!box.current || !event.currentTarget.hasPointerCapture(event.pointerId)) return;
    const { left, width } = box.current.getBoundingClientRect();
    resize(((event.clientX - left) / width) * 100);
  }
  return (
    <div ref={box} className="split" style={{ "--first": `${percent}%` } as CSSProperties}>
      <div className="split-pane">{first}</div>
      <hr
        className="split-handle"
        tabIndex={0}
        aria-label="Resize the panes"
        aria-orientation="vertical"
        aria-valuenow={Math.round(percent)}
        onPointerDown={(event) => {
          event.preventDefault();
          event.currentTarget.setPointerCapture(event.pointerId);
        }}
        onPointerMove={drag}
        onKeyDown={(event) => resize(percent + ({ ArrowLeft: -2, ArrowRight: 2 }[event.key] ?? 0))}
      />
      <div className="split-pane">{second}</div>
    </div>
  );
}
