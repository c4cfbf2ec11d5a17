import type { Schemas } from "@/api/client";
import styles from "../measuring.module.css";
import { NumberField, Tile, Tiles } from "../parts";
import { GOALS } from "./describe";

type Objective = Schemas["Objective"];

export function ObjectiveFields({ value = {}, onChange }: { value?: Objective; onChange: (value: Objective) => void }) {
  const goal = value.goal ?? "quality";
  const field = (name: Exclude<keyof Objective, "goal">) => ({
    value: value[name],
    onChange: (to?: number) => onChange({ ...value, [name]: to }),
  });
  const amount = { min: 0.000001, step: "any", placeholder: "Any" };
  return (
    <>
      <Tiles legend="Goal">
        {Object.entries(GOALS).map(([id, [title, text]]) => (
          <Tile
            key={id}
            name="goal"
            title={title}
            checked={id === goal}
            onChange={() => onChange({ ...value, goal: id as typeof goal })}
          >
            {text}
          </Tile>
        ))}
      </Tiles>
      {goal !== "quality" && (
        <NumberField percent label="Points of score that a saving may cost" placeholder="5" {...field("tolerance")} />
      )}
      <section className="stack tight">
        <h3>Constraints</h3>
        <p className="muted">A candidate that breaks one cannot win, however well it does otherwise.</p>
        <div className={styles.fields}>
          <NumberField percent label="Lowest score (%)" placeholder="Any" {...field("min_quality")} />
          <NumberField label="Most dollars per case" {...amount} {...field("max_cost")} />
          <NumberField
            label="Most seconds per case"
            hint="For 95% of the cases."
            {...amount}
            {...field("max_latency")}
          />
          <NumberField percent label="Most errors (%)" placeholder="10" {...field("max_error_rate")} />
        </div>
      </section>
    </>
  );
}
