import { type LucideIcon, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Field, IconButton, Input, Notice } from "@/ui";
import { type JsonSchema, SchemaForm, type SchemaFormProps } from "@/ui/SchemaForm";
import { useBuilder } from "../builder/context";
import { getIn, type Path, setIn } from "../model/data";
import { issuesAt } from "../model/issues";
import styles from "./inspector.module.css";

interface HeadProps {
  icon: LucideIcon;
  title: string;
  kind: string;
  /** The id of what its bin removes. */
  removes?: string;
  children?: ReactNode;
}

export function Head({ icon: Icon, title, kind, removes, children }: HeadProps) {
  const { remove, locked } = useBuilder();
  return (
    <header className={styles.head}>
      <Icon />
      <div className="grow">
        <h2 className="truncate">{title}</h2>
        <div className="muted small truncate">{kind}</div>
      </div>
      {!locked && children}
      {!locked && removes && <IconButton icon={Trash2} label="Remove" onClick={() => remove([removes])} />}
    </header>
  );
}

export function Section({ title, folded, children }: { title?: string; folded?: boolean; children: ReactNode }) {
  const body = <div className={styles.fields}>{children}</div>;
  return folded === undefined ? (
    <section className={styles.section}>
      {title && <h3>{title}</h3>}
      {body}
    </section>
  ) : (
    <details className={styles.section} open={!folded || undefined}>
      <summary>{title}</summary>
      {body}
    </details>
  );
}

/** The issues about `path` itself, or about keys under it that no field shows. */
export function Problems({ path, shown = [] }: { path: Path; shown?: string[] }) {
  const { issues } = useBuilder();
  return issuesAt(issues, path)
    .filter((issue) => !shown.includes(issue.path.split(/[.[]/)[0] ?? ""))
    .map((issue) => (
      <Notice key={issue.path + issue.message} tone={issue.severity === "error" ? "danger" : "warning"}>
        {issue.path && <code>{issue.path}: </code>}
        {issue.message}
      </Notice>
    ));
}

interface FieldsProps extends Pick<SchemaFormProps, "only" | "omit" | "choices" | "looks"> {
  path: Path;
  /** A schema, or the name of one in the blueprint's. */
  schema: JsonSchema | string;
  /** The mapping is removed with its last key. */
  optional?: boolean;
}

/** The fields of the mapping at `path`. */
export function Fields({ path, schema, optional, ...form }: FieldsProps) {
  const { data, offers, issues, locked, edit } = useBuilder();
  const named = typeof schema === "string";
  return (
    <SchemaForm
      {...form}
      schema={named ? { $ref: schema } : schema}
      root={named ? offers.schema : undefined}
      value={getIn(data, path)}
      issues={issuesAt(issues, path)}
      disabled={locked}
      onChange={(value, key) =>
        edit(
          (now) =>
            optional && !Object.keys(value).length
              ? setIn(now, path, undefined)
              : setIn(now, [...path, key], value[key]),
          { key: [...path, key].join("/") },
        )
      }
    />
  );
}

interface NameFieldProps {
  label: string;
  value: string;
  hint?: string;
  /** Gives the reason, if the name is refused. */
  rename: (name: string) => string | undefined | Promise<string | undefined>;
}

/** A name takes effect on Enter or on leaving, since each half-typed one would change its references. */
export function NameField({ label, value, hint, rename }: NameFieldProps) {
  const { locked } = useBuilder();
  const [typed, setTyped] = useState<{ text: string; refusal?: string; busy?: boolean }>();
  async function commit() {
    if (!typed || typed.busy || typed.refusal) return;
    const text = typed.text.trim();
    setTyped({ text, busy: true });
    const refusal = text === value ? undefined : await rename(text);
    setTyped(refusal ? { text, refusal } : undefined);
  }
  return (
    <Field label={label} hint={hint} error={typed?.refusal}>
      <Input
        value={typed?.text ?? value}
        disabled={locked}
        readOnly={typed?.busy}
        spellCheck={false}
        onChange={(event) => setTyped({ text: event.target.value })}
        onBlur={commit}
        onKeyDown={(event) => (event.key === "Enter" ? commit() : event.key === "Escape" && setTyped(undefined))}
      />
    </Field>
  );
}
