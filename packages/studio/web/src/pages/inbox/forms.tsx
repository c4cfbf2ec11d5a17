import { Fragment, type ReactNode, useState } from "react";
import { asText, type Data } from "@/generative/components";
import { Button, Checkbox, Field, Textarea } from "@/ui";
import { parsed } from "../runs/steps/Conversation";
import styles from "./inbox.module.css";

/** Spells out the characters that are invisible or that reorder text, so that what is approved is what was read. */
const visible = (text: string) => text.replace(/[^\P{C}\n\t]/gu, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);

export function Arguments({ values }: { values: Data }) {
  const entries = Object.entries(values);
  return (
    entries.length > 0 && (
      <dl className={`${styles.arguments} facts mono`}>
        {entries.map(([name, value]) => (
          <Fragment key={name}>
            <dt>{visible(name)}</dt>
            <dd className="prewrap">{visible(typeof value === "string" ? value : JSON.stringify(value, null, 2))}</dd>
          </Fragment>
        ))}
      </dl>
    )
  );
}

interface ReplyFormProps {
  action: string;
  /** Given what the control named `text` holds. */
  onSubmit: (text: string) => void;
  onBack?: () => void;
  busy: boolean;
  disabled?: boolean;
  danger?: boolean;
  children: ReactNode;
}

export function ReplyForm({ action, onSubmit, onBack, busy, disabled, danger, children }: ReplyFormProps) {
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit(asText(new FormData(event.currentTarget).get("text")));
      }}
    >
      {children}
      <div className="row">
        <Button type="submit" variant={danger ? "danger" : "primary"} busy={busy} disabled={disabled}>
          {action}
        </Button>
        {onBack && <Button onClick={onBack}>Back</Button>}
      </div>
    </form>
  );
}

interface ArgumentsFormProps extends Pick<ReplyFormProps, "busy" | "onBack"> {
  values: Data;
  /** Given only the arguments that were changed. */
  onSubmit: (changes: Data) => void;
}

export function ArgumentsForm({ values, onSubmit, ...form }: ArgumentsFormProps) {
  const [edits, setEdits] = useState<ReadonlyMap<string, string>>(new Map());
  // An argument that is text stays text, so that the order 1001 does not become a number.
  const isText = (name: string) => typeof values[name] === "string";
  const changes = new Map([...edits].map(([name, text]) => [name, isText(name) ? text : parsed(text)]));
  const unreadable = (name: string) => changes.has(name) && changes.get(name) === undefined;
  return (
    <ReplyForm
      {...form}
      action="Approve with these"
      disabled={[...changes.keys()].some(unreadable)}
      onSubmit={() => onSubmit(Object.fromEntries(changes))}
    >
      {Object.entries(values).map(([name, value], index) => {
        const text = edits.get(name) ?? (isText(name) ? String(value) : JSON.stringify(value, null, 2));
        return (
          <Field key={name} label={name} error={unreadable(name) && "This is not valid JSON."}>
            <Textarea
              className={`${styles.argument} mono`}
              rows={Math.min(text.split("\n").length, 10)}
              autoFocus={index === 0}
              value={text}
              onChange={(event) => setEdits(new Map(edits).set(name, event.target.value))}
            />
          </Field>
        );
      })}
    </ReplyForm>
  );
}

export function FreeInput({ busy, onAnswer }: { busy: boolean; onAnswer: (value: unknown) => void }) {
  const [text, setText] = useState("");
  const [isJson, setIsJson] = useState(false);
  const value = isJson ? parsed(text) : text;
  return (
    <ReplyForm action="Send answer" busy={busy} disabled={value === undefined} onSubmit={() => onAnswer(value)}>
      <Field label="Your answer" error={text && value === undefined && "This is not valid JSON."}>
        <Textarea rows={2} required value={text} onChange={(event) => setText(event.target.value)} />
      </Field>
      <Checkbox
        label="Send it as JSON: a number, a list or an object"
        checked={isJson}
        onChange={(event) => setIsJson(event.target.checked)}
      />
    </ReplyForm>
  );
}
