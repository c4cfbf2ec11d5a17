import { type ComponentProps, type ReactNode, useId } from "react";
import type { Schemas } from "@/api/client";
import { formatPercent } from "@/lib/format";
import { Button, Code, Field, Input, JsonView, Notice, Select, type Tone } from "@/ui";
import { useModels } from "./choices";
import styles from "./measuring.module.css";
import { SPLITS } from "./values";

const SEVERITIES: Record<Schemas["Issue"]["severity"], Tone> = { error: "danger", warning: "warning", info: "info" };

export function Issues({ issues }: { issues: Schemas["Issue"][] }) {
  return issues.map(({ path, message, severity }) => (
    <Notice key={path + message} tone={SEVERITIES[severity]}>
      {message}
    </Notice>
  ));
}

/** A share from 0 to 1 as a bar and a figure. One that is unknown has no bar. */
export function Score({ value }: { value: number | null | undefined }) {
  if (value == null) return <span className="muted">–</span>;
  return (
    <span className={styles.score}>
      <span className={styles.bar}>
        <span style={{ width: `${value * 100}%` }} />
      </span>
      <span className="number">{formatPercent(value)}</span>
    </span>
  );
}

/** A titled text or piece of data. */
export function Passage({ title, value }: { title: string; value: unknown }) {
  return (
    <section className="stack tight">
      <h3>{title}</h3>
      {value == null || value === "" ? (
        <p className="muted">None</p>
      ) : typeof value === "string" ? (
        <Code text={value} maxHeight={240} />
      ) : (
        <JsonView value={value} maxHeight={240} />
      )}
    </section>
  );
}

interface ChipsProps {
  label: string;
  value: string;
  options: { id: string; label: string; count?: number }[];
  onChange: (id: string) => void;
}

/** One filter out of a few. */
export function Chips({ label, value, options, onChange }: ChipsProps) {
  return (
    <fieldset className="row wrap" aria-label={label}>
      {options.map(({ id, label, count }) => (
        <Button key={id} size="sm" aria-pressed={id === value} onClick={() => onChange(id)}>
          {label} {count !== undefined && <span className="muted number">{count}</span>}
        </Button>
      ))}
    </fieldset>
  );
}

/** A radio button or checkbox as a tile, with a sentence about it. */
export function Tile({ title, children, ...input }: { title: string; children: ReactNode } & ComponentProps<"input">) {
  return (
    <label className={styles.tile}>
      <input type="radio" {...input} />
      <span className="grow">
        <strong>{title}</strong> <span className="muted small">{children}</span>
      </span>
    </label>
  );
}

export function Tiles({ legend, children }: { legend: string; children: ReactNode }) {
  return (
    <fieldset className={styles.tiles}>
      <legend>{legend}</legend>
      <div>{children}</div>
    </fieldset>
  );
}

interface NumberFieldProps extends Omit<ComponentProps<"input">, "value" | "onChange"> {
  label: string;
  hint?: string;
  value: number | null | undefined;
  onChange: (value: number | undefined) => void;
  /** The value is a share, and is typed as a percentage. */
  percent?: boolean;
}

export function NumberField({ label, hint, value, onChange, percent, ...input }: NumberFieldProps) {
  const scale = percent ? 100 : 1;
  return (
    <Field label={label} hint={hint}>
      <Input
        type="number"
        {...(percent ? { min: 0, max: 100, step: "any" } : { min: 1 })}
        defaultValue={value == null ? "" : Number((value * scale).toPrecision(12))}
        onChange={({ target }) => onChange(target.value ? target.valueAsNumber / scale : undefined)}
        {...input}
      />
    </Field>
  );
}

/** Suggests the known models, and takes any other that the server allows. */
export function ModelInput(input: ComponentProps<"input">) {
  const id = useId();
  return (
    <>
      <Input list={id} {...input} />
      <datalist id={id}>
        {useModels().names.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </>
  );
}

export function SplitSelect({ none, ...select }: { none: string } & ComponentProps<"select">) {
  return (
    <Select {...select}>
      <option value="">{none}</option>
      {Object.entries(SPLITS).map(([id, label]) => (
        <option key={id} value={id}>
          {label}
        </option>
      ))}
    </Select>
  );
}
