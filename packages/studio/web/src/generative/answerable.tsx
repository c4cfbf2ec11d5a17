import { Button, Checkbox, Field, Input, Select } from "@/ui";
import { asList, asRecord, asText, type Data } from "./components";

export interface Answering {
  /** Without it the component is shown, but takes no answer. */
  onAnswer?: (answer: unknown) => void;
  busy?: boolean;
}

function FormField({ field }: { field: Data }) {
  const [name, kind] = [asText(field.name), asText(field.kind)];
  const [label, required] = [asText(field.label) || name, field.required !== false];
  if (kind === "boolean") return <Checkbox name={name} label={label} />;
  const numeric = kind === "number" || kind === "integer";
  return (
    <Field label={label} hint={!required && "Optional"}>
      {kind === "select" ? (
        <Select name={name} required={required}>
          <option value="">Choose…</option>
          {[...new Set(asList(field.options).map(asText))].map((option) => (
            <option key={option} value={option}>
              {option}
            </option>
          ))}
        </Select>
      ) : (
        <Input
          name={name}
          required={required}
          type={numeric ? "number" : "text"}
          step={kind === "number" ? "any" : undefined}
        />
      )}
    </Field>
  );
}

function answerOf(field: Data, form: FormData): unknown {
  const given = form.get(asText(field.name));
  if (field.kind === "boolean") return given !== null;
  if (!given) return undefined;
  return field.kind === "number" || field.kind === "integer" ? Number(given) : given;
}

interface FieldsProps extends Answering {
  fields: Data[];
  action: string;
  read: (form: FormData) => unknown;
}

function Fields({ fields, action, read, onAnswer, busy }: FieldsProps) {
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        onAnswer?.(read(new FormData(event.currentTarget)));
      }}
    >
      <fieldset className="stack" disabled={!onAnswer}>
        {fields.map((field) => (
          <FormField key={asText(field.name)} field={field} />
        ))}
        <div>
          <Button type="submit" variant="primary" busy={busy}>
            {action}
          </Button>
        </div>
      </fieldset>
    </form>
  );
}

export function Form({ data, ...answering }: { data: Data } & Answering) {
  const fields = asList(data.fields).map(asRecord);
  const read = (form: FormData) => Object.fromEntries(fields.map((field) => [field.name, answerOf(field, form)]));
  return <Fields fields={fields} action={asText(data.submit_label) || "Submit"} read={read} {...answering} />;
}

export function SingleInput({ data, ...answering }: { data: Data } & Answering) {
  // Only text has an answer that means "nothing".
  const field = { ...data, required: data.required !== false || (data.kind ?? "text") !== "text" };
  return <Fields fields={[field]} action="Send" read={(form) => answerOf(field, form) ?? ""} {...answering} />;
}

/** It stays in its place: a model does not get to cover the page. */
export function Takeover({ data, onAnswer, busy }: { data: Data } & Answering) {
  return (
    <>
      <p className="prewrap">{asText(data.message)}</p>
      <div className="row wrap">
        {[...new Set(asList(data.choices).map(asText))].map((choice, index) => (
          <Button
            key={choice}
            variant={index ? "default" : "primary"}
            disabled={!onAnswer || busy}
            onClick={() => onAnswer?.(choice)}
          >
            {choice}
          </Button>
        ))}
      </div>
    </>
  );
}
