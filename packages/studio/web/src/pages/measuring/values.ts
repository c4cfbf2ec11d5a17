import { unwrap } from "@/api/client";
import { download } from "@/lib/download";

export const SPLITS = { train: "Train", validation: "Validation", held_out: "Held out" };

export function asText(value: unknown): string {
  if (value == null) return "";
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function signed(value: number, format: (size: number) => string): string {
  return `${value > 0 ? "+" : value < 0 ? "−" : ""}${format(Math.abs(value))}`;
}

/** A difference between two scores, in percentage points. */
export function points(difference: number): string {
  return signed(Number((difference * 100).toFixed(1)), String);
}

export function formatP(value: number): string {
  return value < 0.001 ? "p < 0.001" : `p = ${Number(value.toPrecision(2))}`;
}

/** The list with the item taken out, or else added. */
export function toggled<T>(items: readonly T[] | undefined, item: T): T[] {
  return items?.includes(item) ? items.filter((each) => each !== item) : [...(items ?? []), item];
}

export type FileRequest = Promise<{ data?: string; error?: unknown; response: Response }>;

/** Saves a response under the name that the server gave it. */
export async function saveFile(request: FileRequest) {
  const text = await unwrap(request);
  const disposition = (await request).response.headers.get("content-disposition");
  download(disposition?.match(/filename="(.+)"/)?.[1] ?? "export", text ?? "");
}
