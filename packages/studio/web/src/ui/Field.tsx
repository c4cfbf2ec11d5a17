import { Search } from "lucide-react";
import {
  type ComponentProps,
  createContext,
  type ReactNode,
  use,
  useEffect,
  useEffectEvent,
  useId,
  useRef,
  useState,
} from "react";
import { classes } from "@/lib/classes";

const Control = createContext<{ id?: string; "aria-describedby"?: string; "aria-invalid"?: boolean }>({});

/** Labels the one Input, Select or Textarea inside it. */
export function Field({
  label,
  hint,
  error,
  children,
}: {
  label: ReactNode;
  hint?: ReactNode;
  error?: ReactNode;
  children: ReactNode;
}) {
  const id = useId();
  const note = error || hint;
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <Control
        value={{ id, "aria-describedby": note ? `${id}-note` : undefined, "aria-invalid": error ? true : undefined }}
      >
        {children}
      </Control>
      {note && (
        <div id={`${id}-note`} className={error ? "field-error" : "muted small"}>
          {note}
        </div>
      )}
    </div>
  );
}

export function Input({ className, ...rest }: ComponentProps<"input">) {
  return <input className={classes("input", className)} autoComplete="off" {...use(Control)} {...rest} />;
}

export function Select({ className, ...rest }: ComponentProps<"select">) {
  return <select className={classes("input", className)} {...use(Control)} {...rest} />;
}

export function Textarea({ className, ...rest }: ComponentProps<"textarea">) {
  return <textarea className={classes("input", className)} rows={3} {...use(Control)} {...rest} />;
}

export function Checkbox({ label, ...rest }: ComponentProps<"input"> & { label: ReactNode }) {
  return (
    <label className="checkbox">
      <input type="checkbox" {...rest} />
      {label}
    </label>
  );
}

/** Calls `onChange` when typing pauses, so it can feed a filter in the URL. */
export function SearchInput({
  label,
  value,
  onChange,
}: {
  label: string;
  value: string;
  onChange: (value: string) => void;
}) {
  const [text, setText] = useState(value);
  const sent = useRef(value);
  const send = useEffectEvent(onChange);
  useEffect(() => {
    if (value !== sent.current) setText(value);
    sent.current = value;
  }, [value]);
  useEffect(() => {
    if (text === sent.current) return;
    const timer = setTimeout(() => {
      sent.current = text;
      send(text);
    }, 200);
    return () => clearTimeout(timer);
  }, [text]);
  return (
    <div className="search-input">
      <Search />
      <Input
        type="search"
        aria-label={label}
        placeholder={label}
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
    </div>
  );
}
