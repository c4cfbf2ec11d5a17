export interface Scale {
  ticks: number[];
  /** Where a value lies between the first tick (0) and the last (1). */
  share: (value: number) => number;
}

/** An axis with round ticks that covers the values. */
export function scaleOf(values: readonly number[]): Scale {
  const known = values.filter(Number.isFinite);
  let low = known.reduce((a, b) => Math.min(a, b), known[0] ?? 0);
  let high = known.reduce((a, b) => Math.max(a, b), low);
  if (high - low <= Math.abs(high) * 1e-9) [low, high] = [Math.min(0, low), Math.max(0, high) || (low ? 0 : 1)];
  const rough = high / 4 - low / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const [first, last] = [Math.floor(low / step + 1e-9), Math.ceil(high / step - 1e-9)];
  return {
    ticks: Array.from({ length: Math.min(last - first + 1, 12) }, (_, n) => +((first + n) * step).toPrecision(12)),
    share: (value) => (value / step - first) / (last - first),
  };
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
export const formatValue = (value: number) => compact.format(value);
