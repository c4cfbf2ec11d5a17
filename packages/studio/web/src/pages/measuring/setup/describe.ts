// Settings in words, for a review step and for a page's details.
import type { Schemas } from "@/api/client";
import { formatDollars, formatDuration, formatPercent, plural } from "@/lib/format";
import type { Setup } from "./Prepared";

export const GOALS = {
  quality: ["Higher quality", "Raise the score."],
  cost: ["Lower cost", "Spend fewer dollars per case."],
  tokens: ["Fewer tokens", "For models that have no price."],
  latency: ["Lower latency", "Answer sooner."],
} as const;

export const STRATEGIES = {
  tune: ["Tune settings", "Temperature, token limits, rounds and members, and holding answers to the labels."],
  examples: ["Add examples", "Puts typical and failed training cases in the prompt."],
  reflect: ["Rewrite prompts", "A model reads the failures and writes a new instruction."],
  design: ["Rearrange agents", "A model proposes another arrangement of the same agents."],
} as const;

const listed = (parts: unknown[]) => parts.filter(Boolean).join(", ");

export function describeLimits({ allow_tools = [], tool_results = {}, ceilings = {}, repeats = 1 }: Setup) {
  const { runs, tokens, cost, seconds } = ceilings;
  return {
    Repeats: repeats > 1 && `${repeats} runs of each case`,
    "Tools that run": allow_tools.includes("*") ? "All" : listed(allow_tools) || "None",
    "Tools with a fixed result": listed(Object.keys(tool_results)),
    Ceilings:
      listed([
        runs && plural(runs, "run"),
        tokens && plural(tokens, "token"),
        cost && formatDollars(cost),
        seconds && formatDuration(seconds),
      ]) || "None",
  };
}

export function describeObjective({
  goal = "quality",
  tolerance = 0.05,
  max_error_rate = 0.1,
  ...limits
}: Schemas["Objective"] = {}) {
  return {
    Goal:
      GOALS[goal][0] +
      (goal === "quality" ? "" : `, for at most ${Number((tolerance * 100).toFixed(1))} points of score`),
    Constraints: listed([
      `At most ${formatPercent(max_error_rate)} errors`,
      limits.min_quality != null && `a score of ${formatPercent(limits.min_quality)} or more`,
      limits.max_cost && `${formatDollars(limits.max_cost)} a case or less`,
      limits.max_latency && `95% of answers within ${formatDuration(limits.max_latency)}`,
    ]),
  };
}
