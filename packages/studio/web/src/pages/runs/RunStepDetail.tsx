import { GitFork } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Schemas } from "@/api/client";
import { useProject } from "@/lib/project";
import { Button, ErrorNotice, Loading, Notice } from "@/ui";
import { QuestionCard } from "../inbox/QuestionCard";
import { ForkDialog } from "./ForkDialog";
import { useStep } from "./run";
import type { RunSpan } from "./spans";
import { type StepContent, StepDetail } from "./steps/StepDetail";
import type { Branch } from "./steps/tree";

function asMessage({ role, name, content, reasoning, tool_calls }: Schemas["StepMessage"]) {
  const calls = tool_calls.map((call) => ({ type: "tool_call", ...call }));
  const thoughts = reasoning ? [{ type: "reasoning", text: reasoning }] : [];
  return { role, name, parts: [...thoughts, { type: "text", text: content }, ...calls] };
}

function contentOf(step: Schemas["StepDetail"]): StepContent {
  const input = step.request?.map(asMessage) ?? step.input;
  return {
    input,
    output: step.reply ? asMessage(step.reply) : step.output,
    error: step.error,
    usage: step.usage,
    raw: step,
  };
}

/** An agent's request is that of its first call, and its answer the reply to its last. */
function useContent({ span, children }: Branch<RunSpan>) {
  const calls = span.kind === "agent" ? children.filter((child) => child.span.kind === "model") : [];
  const first = useStep(span.run.id, (span.step ?? calls[0]?.span.step)?.seq);
  const last = useStep(span.run.id, (span.step ?? calls.at(-1)?.span.step)?.seq);
  const { run: _run, step, ...raw } = span;
  const [opening, closing] = [first.data && contentOf(first.data), last.data && contentOf(last.data)];
  const content = step ? closing : { input: opening?.input, output: closing?.output, error: closing?.error, raw };
  return {
    content,
    detail: step && last.data,
    loading: first.isLoading || last.isLoading,
    error: first.error ?? last.error,
  };
}

interface RunStepDetailProps {
  branch: Branch<RunSpan>;
  actions?: ReactNode;
  children?: ReactNode;
}

export function RunStepDetail({ branch, actions, children }: RunStepDetailProps) {
  const project = useProject();
  const { run, question, status } = branch.span;
  const { content, detail, loading, error } = useContent(branch);
  const [forking, setForking] = useState<Schemas["StepDetail"]>();
  const forkable = project.canRun && detail && ["done", "failed", "cancelled"].includes(detail.status);
  return (
    <>
      <StepDetail
        branch={branch}
        content={content}
        actions={
          <>
            {actions}
            {forkable && (
              <Button size="sm" icon={GitFork} onClick={() => setForking(detail)}>
                Fork from here
              </Button>
            )}
          </>
        }
      >
        {status === "unfinished" && <Notice tone="warning">This call began, and no outcome was recorded.</Notice>}
        {status === "inherited" && <Notice>This side effect happened in the run that this one came from.</Notice>}
        {question && <QuestionCard key={question.id} question={question} />}
        {loading && <Loading />}
        <ErrorNotice error={error} />
        {children}
      </StepDetail>
      {forking && <ForkDialog run={run} step={forking} onClose={() => setForking(undefined)} />}
    </>
  );
}
