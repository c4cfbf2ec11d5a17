import type { Schemas } from "@/api/client";
import styles from "../measuring.module.css";
import { asText } from "../values";

/** The long values of a search space, which a contestant's name gives only as `path=#2`. */
export function ArmValues({ name, space = {} }: { name: string; space: Schemas["NewExperiment"]["space"] }) {
  return [...name.matchAll(/(\S+)=#(\d+)/g)].map(([whole, path = "", number]) => (
    <span key={whole} className={`muted small ${styles.clamped}`}>
      {asText(space[path]?.[Number(number) - 1]).slice(0, 300)}
    </span>
  ));
}
