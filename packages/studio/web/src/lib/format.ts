type Maybe<T> = T | null | undefined;
/** An ISO 8601 text, or milliseconds since 1970. */
type Moment = string | number | Date;

const ABSENT = "–";
const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const cents = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const fractions = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const dateAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const date = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

/** An unknown price is never shown as free. */
export function formatDollars(dollars: Maybe<number>): string {
  if (dollars == null) return "unknown";
  if (dollars === 0 || Math.abs(dollars) >= 0.1) return cents.format(dollars);
  return `${dollars < 0 ? "-" : ""}$${fractions.format(Math.abs(dollars))}`;
}

export function formatNumber(value: Maybe<number>): string {
  return value == null ? ABSENT : whole.format(value);
}

export function formatTokens(count: Maybe<number>): string {
  return count != null && count >= 10_000 ? compact.format(count) : formatNumber(count);
}

export function formatPercent(share: Maybe<number>): string {
  return share == null ? ABSENT : `${Number((share * 100).toFixed(1))}%`;
}

export function formatDuration(seconds: Maybe<number>): string {
  if (seconds == null) return ABSENT;
  if (seconds < 0.001) return "<1 ms";
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const rounded = Math.round(seconds);
  const minutes = Math.floor(rounded / 60);
  return minutes < 60 ? `${minutes} min ${rounded % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function formatTime(moment: Maybe<Moment>): string {
  return moment == null ? ABSENT : dateAndTime.format(new Date(moment));
}

export function formatAgo(moment: Moment, now = Date.now()): string {
  const minutes = Math.floor((now - new Date(moment).getTime()) / 60_000);
  if (minutes < -1 || minutes >= 7 * 1440) return date.format(new Date(moment));
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)} h ago` : `${plural(Math.floor(minutes / 1440), "day")} ago`;
}

export function plural(count: number, one: string, many = `${one}s`): string {
  return `${whole.format(count)} ${count === 1 ? one : many}`;
}

/** "needs_input" becomes "Needs input". */
export function sentenceCase(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}
