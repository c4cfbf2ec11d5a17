import type { Schemas } from "@/api/client";
import { plural } from "@/lib/format";
import { Checkbox, Field } from "@/ui";
import { useModels } from "../choices";
import styles from "../measuring.module.css";
import { ModelInput, NumberField, Tile, Tiles } from "../parts";
import { STRATEGIES } from "../setup/describe";
import type { SetupProps } from "../setup/Prepared";
import { toggled } from "../values";

type Request = Schemas["NewOptimization"];
type Strategy = keyof typeof STRATEGIES;

export function SearchFields({ value, change }: SetupProps<Request>) {
  const { strategies = [], try_models = [] } = value;
  const { names, forced } = useModels();
  const models = [...new Set([...(forced ? [] : names), ...try_models])];
  const flag = (name: "review" | "analyze" | "keep_format") => ({
    checked: value[name] ?? false,
    onChange: () => change({ [name]: !value[name] }),
  });
  const usesProposer = value.analyze || strategies.includes("reflect") || strategies.includes("design");
  return (
    <>
      <Tiles legend="Strategies">
        {(Object.keys(STRATEGIES) as Strategy[]).map((id) => (
          <Tile
            key={id}
            type="checkbox"
            title={STRATEGIES[id][0]}
            checked={strategies.includes(id)}
            onChange={() => change({ strategies: toggled(strategies, id) })}
          >
            {STRATEGIES[id][1]}
          </Tile>
        ))}
      </Tiles>
      {models.length > 0 && (
        <fieldset className={styles.tiles}>
          <legend>Also try moving agents to</legend>
          <div>
            {models.map((name) => (
              <Checkbox
                key={name}
                label={name}
                checked={try_models.includes(name)}
                onChange={() => change({ try_models: toggled(try_models, name) })}
              />
            ))}
          </div>
        </fieldset>
      )}
      <div className="stack tight">
        <h3>Options</h3>
        <Checkbox label="Wait for a review before a candidate takes the lead" {...flag("review")} />
        <Checkbox label="Keep the format of the answers: never add an output schema" {...flag("keep_format")} />
        <Checkbox label="Have a model guess why cases fail" {...flag("analyze")} />
      </div>
      <div className={styles.fields}>
        <NumberField
          label="Most iterations"
          placeholder="10"
          max={1000}
          value={value.max_iterations}
          onChange={(max_iterations) => change({ max_iterations })}
        />
        <NumberField
          label="Most candidates"
          placeholder="30"
          value={value.max_candidates}
          onChange={(max_candidates) => change({ max_candidates })}
        />
        {usesProposer && (
          <Field label="Proposing model">
            <ModelInput
              placeholder="The first agent’s"
              value={value.proposer ?? ""}
              onChange={({ target }) => change({ proposer: target.value.trim() || undefined })}
            />
          </Field>
        )}
      </div>
    </>
  );
}

export function describeSearch({
  strategies = [],
  try_models = [],
  review,
  max_iterations = 10,
  max_candidates = 30,
}: Request) {
  return {
    Strategies: strategies.map((id) => STRATEGIES[id][0]).join(", ") || "None",
    "Models to try": try_models.join(", "),
    Search: `At most ${plural(max_iterations, "iteration")} and ${plural(max_candidates, "candidate")}`,
    Review: review && "A person approves each new leader",
  };
}
