/** A seeded source of choices (xorshift). */
export function random(seed: number) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  function below(count: number): number {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) % count;
  }
  return { below, pick: <T>(items: readonly T[]) => items[below(items.length)] as T };
}

export type Random = ReturnType<typeof random>;
