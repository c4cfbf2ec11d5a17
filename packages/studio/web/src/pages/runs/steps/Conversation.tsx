import { ChevronsUp, Wrench } from "lucide-react";
import { type ReactNode, useState } from "react";
import { asList, asRecord, asText, type Data, isRecord } from "@/generative/components";
import { Picture } from "@/generative/frames";
import { ModelText } from "@/generative/ModelText";
import { formatNumber, sentenceCase } from "@/lib/format";
import { Button, CopyButton, JsonView } from "@/ui";
import styles from "./steps.module.css";

const FIRST_CHARS = 20_000;
/** Few at first, so that the reply is in view. */
const [LAST_MESSAGES, MORE_MESSAGES] = [2, 30];

export function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Any value: JSON is coloured, text is shown as written or, with `prose`, as Markdown. */
export function Value({ value, prose }: { value: unknown; prose?: boolean }) {
  const [whole, setWhole] = useState(false);
  if (typeof value !== "string") return <JsonView value={value} maxHeight={360} />;
  if (!value) return <span className="muted">Empty</span>;
  // Parsing would round a long number, and what is shown must be what was sent.
  const data = /^\s*[[{]/.test(value) && !/\d{16}/.test(value) && parsed(value);
  if (data) return <JsonView value={data} maxHeight={360} />;
  const text = whole ? value : value.slice(0, FIRST_CHARS);
  return (
    <>
      {prose ? <ModelText text={text} /> : <div className="prewrap">{text}</div>}
      {text.length < value.length && (
        <Button size="sm" onClick={() => setWhole(true)}>
          Show all {formatNumber(value.length)} characters
        </Button>
      )}
    </>
  );
}

export function Block({
  title,
  tone,
  copy,
  children,
}: {
  title: string;
  tone?: string;
  copy?: string;
  children: ReactNode;
}) {
  return (
    <div className={styles.block} data-tone={tone ?? "neutral"}>
      <div className="row">
        <strong className="small truncate grow">{title}</strong>
        {copy && <CopyButton text={copy} />}
      </div>
      {children}
    </div>
  );
}

function Part({ part, prose }: { part: Data; prose: boolean }) {
  switch (part.type) {
    case "text":
      return part.text ? <Value value={part.text} prose={prose} /> : null;
    case "tool_result":
      return <Value value={part.content} />;
    case "image":
      return <Picture url={asText(part.url)} alt="Attached image" />;
    case "reasoning":
      return (
        <details className="muted">
          <summary>Reasoning</summary>
          <Value value={part.text} />
        </details>
      );
    case "tool_call":
      return (
        <>
          <div className="row">
            <Wrench />
            Calls <code>{asText(part.name)}</code>
          </div>
          <Value value={part.arguments} />
        </>
      );
    default:
      return <Value value={part} />;
  }
}

const ROLE_TONES: Record<string, string> = { assistant: "accent", user: "info", tool: "success" };

const isMessage = (value: unknown): value is Data =>
  isRecord(value) && typeof value.role === "string" && ("content" in value || "parts" in value);

function textOfMessage(message: Data): string {
  return (
    asText(message.content) ||
    asList(message.parts)
      .map(asRecord)
      .map((part) => (part.type === "reasoning" ? "" : asText(part.text ?? part.content)))
      .join("")
  );
}

function Message({ message }: { message: Data }) {
  const role = asText(message.role);
  const parts = message.parts ? asList(message.parts).map(asRecord) : [{ type: "text", text: message.content }];
  const title = [sentenceCase(role), asText(message.name)].filter(Boolean).join(" · ");
  const tone = parts.some((part) => part.is_error) ? "danger" : ROLE_TONES[role];
  const text = textOfMessage(message);
  // JSON has a copy button of its own.
  const showsJson = isRecord(parsed(text));
  return (
    <Block title={title} tone={tone} copy={showsJson ? undefined : text}>
      {parts.map((part, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a message never changes
        <Part key={index} part={part} prose={role === "assistant"} />
      ))}
    </Block>
  );
}

/** A step's input or output: messages as a conversation, anything else as it is. */
export function Conversation({ title, value, prose }: { title: string; value: unknown; prose?: boolean }) {
  const [most, setMost] = useState(LAST_MESSAGES);
  if (value == null) return null;
  const messages = Array.isArray(value) ? value : [value];
  const chat = messages.length > 0 && messages.every(isMessage) && messages;
  const first = chat && messages.length > most + 1 ? messages.length - most : 0;
  return (
    <section className="stack tight">
      <div className="row">
        <h3 className={`${styles.heading} grow`}>{title}</h3>
        {first > 0 && (
          <Button size="sm" variant="ghost" icon={ChevronsUp} onClick={() => setMost(most + MORE_MESSAGES)}>
            Show earlier messages ({formatNumber(first)})
          </Button>
        )}
      </div>
      {chat ? (
        // biome-ignore lint/suspicious/noArrayIndexKey: a conversation never changes
        chat.map((message, index) => index >= first && <Message key={index} message={message} />)
      ) : (
        <Value value={value} prose={prose} />
      )}
    </section>
  );
}
