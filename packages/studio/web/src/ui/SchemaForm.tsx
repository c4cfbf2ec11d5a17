import { useState } from "react";
import { classes } from "@/lib/classes";
import { sentenceCase } from "@/lib/format";
import { Checkbox, Field, Input, Select, Textarea } from "./Field";
import styles from "./SchemaForm.module.css";
import { type JsonSchema, kindOf, resolve } from "./schema";

export type { JsonSchema };

/** What a schema does not say about a field. */
interface FieldLook {
  label?: string;
  hint?: string;
  placeholder?: string;
  multiline?: boolean;
  mono?: boolean;
}

export interface SchemaFormProps {
  schema: JsonSchema;
  /** Where `$ref`s point. By default, `schema`. */
  root?: JsonSchema;
  value: unknown;
  /** A field that is cleared is left out. Keys that the schema does not know are kept. */
  onChange: (value: Record<string, unknown>, key: string) => void;
  /** These fields alone, in this order. */
  only?: string[];
  omit?: string[];
  /** The names that a text field or a list may hold. */
  choices?: Record<string, string[]>;
  looks?: Record<string, FieldLook>;
  /** Each `path` is dotted, and starts at a field of this form. */
  issues?: { path: string; message: string }[];
  disabled?: boolean;
}

/** A form for an object, made from its JSON Schema. */
export function SchemaForm(props: SchemaFormProps) {
  const { root = props.schema, only, omit, choices, looks, issues = [], disabled, onChange } = props;
  const { properties = {}, required = [] } = resolve(props.schema, root);
  const value = (typeof props.value === "object" ? { ...props.value } : {}) as Record<string, unknown>;

  function field(key: string, schema: JsonSchema) {
    const own = issues.filter(({ path }) => path.split(/[.[]/)[0] === key);
    const look = { label: sentenceCase(key), hint: schema.description, ...looks?.[key] };
    function set(next: unknown) {
      const copy = { ...value, [key]: next };
      if (next === undefined) delete copy[key];
      onChange(copy, key);
    }
    if (kindOf(schema, root) === "group") {
      return (
        <details key={key} className={styles.group} open={own.length > 0 || undefined}>
          <summary>
            {look.label} {value[key] != null && <span className="muted small">· set</span>}
          </summary>
          <SchemaForm
            {...{ schema, root, choices, disabled }}
            value={value[key]}
            issues={own.map((issue) => ({ ...issue, path: issue.path.slice(key.length + 1) }))}
            onChange={(inner) => set(Object.keys(inner).length ? inner : undefined)}
          />
        </details>
      );
    }
    const error = own.map((issue) => issue.message).join(" ");
    const control = { schema, root, look, error, set, required: required.includes(key) };
    return <Control key={key} {...control} value={value[key] ?? undefined} choices={choices?.[key]} />;
  }

  const keys = (only ?? Object.keys(properties)).filter((key) => properties[key] && !omit?.includes(key));
  return (
    <fieldset className={styles.form} disabled={disabled}>
      {keys.map((key) => field(key, resolve(properties[key] ?? {}, root)))}
    </fieldset>
  );
}

interface ControlProps {
  schema: JsonSchema;
  root: JsonSchema;
  look: FieldLook;
  value: unknown;
  set: (value: unknown) => void;
  required: boolean;
  error: string;
  choices?: string[];
}

const show = (value: unknown) => (value == null ? "" : typeof value === "object" ? JSON.stringify(value) : `${value}`);

function Control(props: ControlProps) {
  const { schema, root, look, value, set, required, error, choices } = props;
  const kind = kindOf(schema, root);
  const frame = { label: look.label, hint: look.hint, error };
  const names = kind === "list" && (choices ?? resolve(schema.items ?? {}, root).enum?.map(String));
  if (names) return <Options {...props} choices={names} />;

  if (kind === "boolean" && typeof schema.default === "boolean" && typeof value !== "string") {
    return (
      <div>
        <Checkbox
          label={look.label}
          checked={Boolean(value ?? schema.default)}
          onChange={({ target }) => set(target.checked === schema.default ? undefined : target.checked)}
        />
        {(error || look.hint) && <div className={error ? "field-error" : "muted small"}>{error || look.hint}</div>}
      </div>
    );
  }
  if (kind === "boolean" || kind === "choice" || choices) {
    const known = choices ?? schema.enum ?? (kind === "boolean" ? [true, false] : [schema.const]);
    // A value that is not on offer stays visible until it is changed.
    const options = [...new Set([...known, value])].filter((each) => show(each));
    const fallback = show(schema.default) ? `Default (${show(schema.default)})` : required ? "Choose…" : "Default";
    return (
      <Field {...frame}>
        <Select value={show(value)} onChange={({ target }) => set(options.find((each) => show(each) === target.value))}>
          <option value="">{look.placeholder ?? fallback}</option>
          {options.map((each) => (
            <option key={show(each)}>{show(each)}</option>
          ))}
        </Select>
      </Field>
    );
  }
  return <Typed {...props} format={FORMATS[kind === "group" ? "json" : kind]} />;
}

function Options({ look, value, set, error, choices = [] }: ControlProps) {
  const chosen = Array.isArray(value) ? value.map(String) : [];
  const options = [...new Set([...choices, ...chosen])];
  function toggle(name: string) {
    const next = chosen.includes(name) ? chosen.filter((each) => each !== name) : [...chosen, name];
    set(next.length ? next : undefined);
  }
  return (
    <fieldset className={styles.options}>
      <legend>{look.label}</legend>
      <div>
        {options.map((name) => (
          <Checkbox key={name} label={name} checked={chosen.includes(name)} onChange={() => toggle(name)} />
        ))}
        {!options.length && <span className="muted small">{look.placeholder ?? "There are none to choose from."}</span>}
      </div>
      {(error || look.hint) && <p className={error ? "field-error" : "muted small"}>{error || look.hint}</p>}
    </fieldset>
  );
}

interface Format {
  print: (value: unknown) => string;
  /** Throws if the text is no value yet. */
  parse: (text: string) => unknown;
  look?: FieldLook;
}

const FORMATS = {
  text: { print: show, parse: (text) => text },
  number: {
    print: show,
    parse(text) {
      if (text.trim() && Number.isFinite(Number(text))) return Number(text);
      if (/^\$\{.+\}$/.test(text)) return text;
      throw new Error("This must be a number.");
    },
  },
  list: {
    print: (value) => [value].flat().map(show).join("\n"),
    parse: (text) => text.split("\n").filter((line) => line.trim()),
    look: { multiline: true, placeholder: "One on each line" },
  },
  json: {
    print: (value) => JSON.stringify(value, null, 2) ?? "",
    parse: (text) => JSON.parse(text),
    look: { multiline: true, mono: true, placeholder: "JSON" },
  },
} satisfies Record<string, Format>;

/** Keeps what was typed while it is unfinished, or is only another spelling of the value. */
function Typed({ schema, value, set, required, error, format, ...props }: ControlProps & { format: Format }) {
  const [typed, setTyped] = useState<{ text: string; over: string; problem?: string }>();
  const printed = format.print(value);
  const current = typed?.over === printed ? typed : undefined;
  const look = { ...format.look, ...props.look };

  function change({ target }: { target: HTMLInputElement | HTMLTextAreaElement }) {
    const text = target.value;
    let next: unknown;
    try {
      next =
        text || (required && (format === FORMATS.text || format === FORMATS.list)) ? format.parse(text) : undefined;
    } catch (thrown) {
      const problem = thrown instanceof SyntaxError ? "This is not JSON yet." : (thrown as Error).message;
      target.setCustomValidity(problem);
      return setTyped({ text, over: printed, problem });
    }
    target.setCustomValidity("");
    setTyped({ text, over: format.print(next) });
    set(next);
  }
  const control = {
    value: current?.text ?? printed,
    onChange: change,
    placeholder: look.placeholder ?? show(schema.default),
    spellCheck: look.mono ? false : undefined,
    className: classes(look.mono && "mono", look.multiline && styles.long),
  };
  return (
    <Field label={look.label} hint={look.hint} error={current?.problem ?? error}>
      {look.multiline || printed.includes("\n") ? <Textarea {...control} /> : <Input {...control} />}
    </Field>
  );
}
