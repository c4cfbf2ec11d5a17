import { useQuery } from "@tanstack/react-query";
import { ArrowUp, FlaskConical, MessagesSquare, Square, Zap } from "lucide-react";
import { useCallback, useEffect, useRef, useState } from "react";
import { api, type Schemas, unwrap } from "@/api/client";
import { usePlan } from "@/api/lists";
import { useAction, usePages } from "@/api/queries";
import { useProject } from "@/lib/project";
import { Badge, Button, EmptyState, ErrorNotice, Loading } from "@/ui";
import { useCancel } from "../runs/RunActions";
import { isOver, runQuery } from "../runs/run";
import { NotReady } from "../workflows/NotReady";
import styles from "./simulate.module.css";
import { Turn } from "./Turn";

interface ChatProps {
  workflow: Schemas["Workflow"];
  mock: boolean;
  draft: boolean;
  /** Empty until the first message. */
  thread: string;
  onThread: (thread: string) => void;
  onMock: () => void;
}

const randomName = () => `chat-${crypto.getRandomValues(new BigUint64Array(1))[0]?.toString(36)}`;

/** Keeps the end in view as it grows, unless the reader has scrolled up. */
function useFollowEnd() {
  const scroller = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  useEffect(() => {
    const box = scroller.current;
    if (!box?.firstElementChild) return;
    let top = 0;
    const observer = new ResizeObserver(() => following.current && box.scrollTo({ top: box.scrollHeight }));
    function onScroll(this: HTMLElement) {
      const atEnd = this.scrollHeight - this.scrollTop - this.clientHeight < 40;
      if (atEnd || this.scrollTop < top) following.current = atEnd;
      top = this.scrollTop;
    }
    observer.observe(box.firstElementChild);
    box.addEventListener("scroll", onScroll);
    return () => {
      observer.disconnect();
      box.removeEventListener("scroll", onScroll);
    };
  }, []);
  return { scroller, following };
}

export function Chat({ workflow, mock, draft, thread, onThread, onMock }: ChatProps) {
  const project = useProject();
  const { scroller, following } = useFollowEnd();
  const [text, setText] = useState("");
  const plan = usePlan(mock ? "" : workflow.id, { draft }).data;
  const pages = usePages(
    ["runs", "thread", project.id, thread, mock],
    (cursor, signal) =>
      unwrap(
        api.GET("/api/runs", {
          params: { query: { project: project.id, thread, simulated: mock, cursor, limit: 10 } },
          signal,
        }),
      ),
    { enabled: Boolean(thread) },
  );
  // A fork reads its thread, and is no part of it.
  const turns =
    thread && !pages.isPlaceholderData ? pages.items.filter((run) => !run.fork_of || run.retry_of).toReversed() : [];
  const last = turns.at(-1);
  const latest = useQuery({ ...runQuery(last?.id ?? ""), enabled: Boolean(last) }).data ?? last;
  const cancel = useCancel(last?.id ?? "");

  const send = useAction(
    async (input: string) => {
      const body = { workflow: workflow.id, input, simulate: mock, draft, thread: thread || randomName() };
      await unwrap(api.POST("/api/runs", { params: { query: { project: project.id } }, body }));
      return body.thread;
    },
    {
      inline: true,
      refresh: [["runs", "thread"], ["threads"]],
      onSuccess: (name, input) => {
        following.current = true;
        setText((typed) => (typed === input ? "" : typed));
        onThread(name);
      },
    },
  );
  const unfinished = latest !== undefined && !isOver(latest);
  const ready = project.canRun && !unfinished && !send.isPending && plan?.ready !== false;
  const { mutate } = send;
  const onAction = useCallback((action: string) => mutate(action), [mutate]);
  const submit = () => ready && text.trim() && mutate(text);

  return (
    <div className={styles.chat}>
      <div ref={scroller} className={styles.turns} tabIndex={0}>
        <div className={styles.column}>
          {thread && (pages.isPending || pages.isPlaceholderData) && <Loading />}
          {(!thread || (pages.isSuccess && !pages.isPlaceholderData && turns.length === 0)) && (
            <EmptyState icon={MessagesSquare} title={`Chat with ${workflow.name}`}>
              Each message starts a run that remembers the conversation. Tool calls, approvals and components appear as
              they happen.
            </EmptyState>
          )}
          {turns.length > 0 && pages.hasNextPage && (
            <Button size="sm" busy={pages.isFetchingNextPage} onClick={() => pages.fetchNextPage()}>
              Show earlier messages
            </Button>
          )}
          {turns.map((run) => (
            <Turn key={run.id} id={run.id} onAction={ready ? onAction : undefined} />
          ))}
          <ErrorNotice error={pages.error} />
        </div>
      </div>
      <form
        className={styles.composer}
        onSubmit={(event) => {
          event.preventDefault();
          submit();
        }}
      >
        <NotReady plan={plan} onSimulate={onMock}>
          Chat with a mock
        </NotReady>
        <ErrorNotice error={send.error} />
        <div className={styles.box} data-live={!mock}>
          <textarea
            aria-label="Message"
            placeholder={placeholder(project.canRun, latest?.status, workflow.name)}
            disabled={!project.canRun}
            rows={2}
            value={text}
            onChange={(event) => setText(event.target.value)}
            onKeyDown={(event) => {
              if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
              event.preventDefault();
              submit();
            }}
          />
          <div className="row">
            <Badge tone={mock ? "neutral" : "warning"} icon={mock ? FlaskConical : Zap}>
              {mock ? "Mock" : "Live"}
            </Badge>
            <span className="muted small grow">
              {mock
                ? "Stand-ins answer for models and tools. Nothing is spent."
                : "Real models and tools. This can cost money and have effects."}
            </span>
            {unfinished && project.canRun ? (
              <Button key="stop" icon={Square} busy={cancel.isPending} onClick={() => cancel.mutate()}>
                Stop
              </Button>
            ) : (
              <Button
                type="submit"
                variant="primary"
                icon={ArrowUp}
                busy={send.isPending}
                disabled={!ready || !text.trim()}
              >
                Send
              </Button>
            )}
          </div>
        </div>
      </form>
    </div>
  );
}

function placeholder(canRun: boolean, status: string | undefined, workflow: string) {
  if (!canRun) return "Viewers can read chats, but not send messages.";
  return status === "waiting" ? "Answer the question above to go on." : `Message ${workflow}`;
}
