import { Check, Copy } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";
import { classes } from "@/lib/classes";
import { IconButton } from "./Button";
import { toast } from "./toast";

export function CopyButton({ text, label = "Copy" }: { text: string; label?: string }) {
  const [copied, setCopied] = useState(false);
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      setCopied(true);
      setTimeout(() => setCopied(false), 1500);
    } catch {
      toast("The browser did not allow copying. Select the text and copy it.", "danger");
    }
  }
  return <IconButton icon={copied ? Check : Copy} label={copied ? "Copied" : label} size="sm" onClick={copy} />;
}

interface CodeProps {
  text: string;
  wrap?: boolean;
  maxHeight?: number | "none";
  /** `text` with colours. */
  children?: ReactNode;
}

export function Code({ text, wrap = true, maxHeight, children }: CodeProps) {
  return (
    <div className="code">
      <pre className={classes(wrap && "prewrap")} style={{ maxHeight }} tabIndex={0}>
        {children ?? text}
      </pre>
      <CopyButton text={text} />
    </div>
  );
}

const JSON_TOKEN =
  /(?<key>"(?:[^"\\]|\\.)*"(?=:))|(?<string>"(?:[^"\\]|\\.)*")|(?<literal>-?\d[\d.e+-]*|true|false|null)/g;
/** Above this many characters, colours would cost a long frame. */
const MOST_COLOURED = 30_000;

/** The groups of `tokens` are named key, string, literal or comment. */
export function colour(text: string, tokens: RegExp): ReactNode[] {
  const parts: ReactNode[] = [];
  let done = 0;
  for (const { 0: token, groups = {}, index } of text.matchAll(tokens)) {
    const kind = Object.keys(groups).find((name) => groups[name]);
    parts.push(
      text.slice(done, index),
      <span key={index} className={`token-${kind}`}>
        {token}
      </span>,
    );
    done = index + token.length;
  }
  return [...parts, text.slice(done)];
}

export function JsonView({ value, ...rest }: { value: unknown } & Pick<CodeProps, "wrap" | "maxHeight">) {
  const text = useMemo(() => JSON.stringify(value ?? null, null, 2), [value]);
  const coloured = useMemo(() => (text.length > MOST_COLOURED ? text : colour(text, JSON_TOKEN)), [text]);
  return (
    <Code text={text} {...rest}>
      {coloured}
    </Code>
  );
}
