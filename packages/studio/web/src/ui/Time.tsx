import { formatAgo, formatTime } from "@/lib/format";
import { createStore } from "./store";

const ticks = createStore(0);
setInterval(() => ticks.set(ticks.get() + 1), 30_000);

/** "5 min ago", kept current, with the exact time on hover. */
export function Time({ value }: { value: string | number | null | undefined }) {
  ticks.useValue();
  if (value == null) return formatTime(value);
  return (
    <time dateTime={new Date(value).toISOString()} title={formatTime(value)} style={{ whiteSpace: "nowrap" }}>
      {formatAgo(value)}
    </time>
  );
}
