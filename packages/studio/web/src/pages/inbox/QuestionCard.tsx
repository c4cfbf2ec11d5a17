import { Check, Hand, Pencil, X } from "lucide-react";
import { lazy, type ReactNode, Suspense, useState } from "react";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { asComponent, asRecord, asText } from "@/generative/components";
import { useProject } from "@/lib/project";
import { Button, ErrorNotice, Field, JsonView, Notice, Textarea, Time } from "@/ui";
import { MockBadge } from "../runs/RunBadges";
import { ofRun } from "../runs/run";
import { Value } from "../runs/steps/Conversation";
import { Arguments, ArgumentsForm, FreeInput, ReplyForm } from "./forms";
import styles from "./inbox.module.css";

const ComponentView = lazy(async () => ({ default: (await import("@/generative/ComponentView")).ComponentView }));

type Question = Schemas["RunQuestion"];

/** The form, input or dialog with which a question is asked, if any. */
export const componentOf = (question: Question) => {
  const component = question.kind === "input" ? asComponent(asRecord(question.data).component) : undefined;
  return ["form", "input", "takeover_dialog"].includes(component?.component_type ?? "") ? component : undefined;
};

const WORDS: Record<string, { title: string; approve: string; reject: string; edit?: string }> = {
  approval: { title: "Approval needed", approve: "Approve", reject: "Reject", edit: "Edit arguments" },
  review: { title: "Review needed", approve: "Approve", reject: "Reject", edit: "Edit the draft" },
  unknown_outcome: {
    title: "Outcome unknown",
    approve: "Run it again",
    reject: "Do not run it",
    edit: "It did happen",
  },
  repeat: { title: "Repeat this call?", approve: "Run it again", reject: "Do not run it", edit: "Give its result" },
};

/** What is being decided. A draft and arguments are shown as they are, so that formatting can hide nothing. */
function Subject({ question }: { question: Question }) {
  const { kind, prompt, tool, data } = question;
  const refusal = prompt.split("\nThe last answer could not be used: ")[1];
  const refused = refusal && <Notice tone="warning">The last answer could not be used: {refusal}</Notice>;
  if (componentOf(question)) return refused;
  if (kind === "approval" && tool)
    return (
      <>
        <p>
          Call <code className={styles.tool}>{tool}</code>
          {Object.keys(question.arguments ?? {}).length ? " with these arguments?" : "?"}
        </p>
        <Arguments values={question.arguments ?? {}} />
        {refused}
      </>
    );
  return (
    <>
      <Value value={prompt} />
      {data != null && (
        <details>
          <summary className="muted small">Details</summary>
          <JsonView value={data} maxHeight={280} />
        </details>
      )}
    </>
  );
}

export function QuestionCard({ question, origin }: { question: Question; origin?: ReactNode }) {
  const { canRun } = useProject();
  const [mode, setMode] = useState<"edit" | "reject">();
  const answer = useAction(
    (given: Schemas["Answer"]) =>
      unwrap(
        api.POST("/api/runs/{run_id}/answers", {
          ...ofRun(question.run_id),
          body: { answers: [{ question: question.id, ...given }] },
        }),
      ),
    { inline: true, refresh: [["questions"], ["run", question.run_id]] },
  );
  const { kind, data } = question;
  const words = WORDS[kind];
  const component = componentOf(question);
  const busy = answer.isPending;
  const form = { busy, onBack: () => setMode(undefined) };
  const { output: draft, earlier_result: earlier } = asRecord(data);
  const editable =
    kind === "approval" ? Object.keys(question.arguments ?? {}).length > 0 : kind !== "review" || draft !== undefined;

  function controls() {
    if (component)
      return (
        <Suspense>
          <ComponentView
            component={component}
            busy={busy}
            onAnswer={canRun ? (value) => answer.mutate({ value }) : undefined}
          />
        </Suspense>
      );
    if (!canRun) return <p className="muted">An editor or an owner of this project can answer.</p>;
    if (!words) return <FreeInput busy={busy} onAnswer={(value) => answer.mutate({ value })} />;
    if (mode === "reject")
      return (
        <ReplyForm
          {...form}
          action={words.reject}
          danger
          onSubmit={(reason) => answer.mutate({ decision: "reject", reason })}
        >
          <Field label="Reason" hint="Optional. The model is told this.">
            <Textarea name="text" rows={2} autoFocus />
          </Field>
        </ReplyForm>
      );
    if (mode === "edit" && kind === "approval")
      return (
        <ArgumentsForm
          {...form}
          values={question.arguments ?? {}}
          onSubmit={(changes) => answer.mutate({ decision: "approve", arguments: changes })}
        />
      );
    if (mode === "edit") {
      const isDraft = kind === "review";
      const decision = isDraft ? "approve" : "result";
      return (
        <ReplyForm
          {...form}
          action={isDraft ? "Approve this text" : "Use this result"}
          onSubmit={(value) => answer.mutate({ decision, value })}
        >
          <Field
            label={isDraft ? "Draft" : "What the tool returned"}
            hint={!isDraft && "The tool is not run. The model is given this."}
          >
            <Textarea
              name="text"
              rows={isDraft ? 8 : 2}
              autoFocus
              required
              defaultValue={asText(isDraft ? draft : (asRecord(earlier).content ?? earlier))}
            />
          </Field>
        </ReplyForm>
      );
    }
    return (
      <div className="row wrap">
        <Button
          variant={question.decisions.includes("result") ? "default" : "primary"}
          icon={Check}
          busy={busy}
          onClick={() => answer.mutate({ decision: "approve" })}
        >
          {words.approve}
        </Button>
        {editable && (
          <Button icon={Pencil} disabled={busy} onClick={() => setMode("edit")}>
            {words.edit}
          </Button>
        )}
        <Button icon={X} disabled={busy} onClick={() => setMode("reject")}>
          {words.reject}…
        </Button>
      </div>
    );
  }

  const title = words?.title ?? "Input needed";
  return (
    <article className={styles.card} aria-label={title}>
      <header className="row wrap">
        <Hand />
        <strong>{title}</strong>
        <span className="muted truncate">{question.path.join(" › ")}</span>
        {question.simulated && <MockBadge />}
        <span className="row push muted small">
          <Time value={question.asked} />
          {origin}
        </span>
      </header>
      <div className={`${styles.body} stack`}>
        <Subject question={question} />
        {controls()}
        <ErrorNotice error={answer.error} />
      </div>
    </article>
  );
}
