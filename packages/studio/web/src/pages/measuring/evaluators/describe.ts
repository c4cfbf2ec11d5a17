import { sentenceCase } from "@/lib/format";
import { asText } from "../values";

/** The settings that are set, in one line. */
export function describeConfig(config: Record<string, unknown>): string {
  const show = (value: unknown) =>
    typeof value === "boolean"
      ? value
        ? "yes"
        : "no"
      : Array.isArray(value)
        ? value.map(asText).join(", ")
        : asText(value);
  const set = Object.entries(config).filter(([, value]) => !["", "{}"].includes(show(value)));
  return set.map(([name, value]) => `${sentenceCase(name)}: ${show(value)}`).join(" · ") || "Default settings";
}
