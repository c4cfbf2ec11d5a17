import { useState } from "react";
import { useNavigate } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { useCatalog } from "@/api/lists";
import { useAction } from "@/api/queries";
import { useProject } from "@/lib/project";
import { Dialog, Field, Select, Textarea } from "@/ui";
import { ofRun, type RunSummary, runPage } from "./run";
import { parsed } from "./steps/Conversation";

interface ForkDialogProps {
  run: RunSummary;
  step: Schemas["StepDetail"];
  onClose: () => void;
}

export function ForkDialog({ run, step, onClose }: ForkDialogProps) {
  const project = useProject();
  const navigate = useNavigate();
  const isModel = step.kind === "model";
  const isText = isModel || step.kind === "tool";
  const models = useCatalog(isModel && !run.simulated ? project.id : undefined).data?.models ?? [];
  const [edit, setEdit] = useState(isModel ? "prompt" : step.kind === "question" ? "again" : "result");
  const oldPrompt = step.request?.find((message) => message.role === "system")?.content ?? "";
  const [prompt, setPrompt] = useState(oldPrompt);
  const [model, setModel] = useState("");
  const [result, setResult] = useState(
    step.reply?.content ?? (isText ? String(step.output ?? "") : JSON.stringify(step.output, null, 2)),
  );
  const unreadable = edit === "result" && !isText && parsed(result) === undefined;

  const changes: Record<string, Schemas["NewFork"]> = {
    prompt: { prompt: prompt === oldPrompt ? undefined : prompt, model: model || undefined },
    result: { result: isText ? result : parsed(result) },
  };
  const fork = useAction(
    () => unwrap(api.POST("/api/runs/{run_id}/fork", { ...ofRun(run.id), body: { at: step.seq, ...changes[edit] } })),
    { inline: true, refresh: [["run", run.id]], onSuccess: (made) => navigate(project.path(runPage(made.id))) },
  );
  return (
    <Dialog
      wide
      title={`Fork from ${isModel ? step.agent || step.name : step.name}`}
      description="A fork is a new run. What your change does not reach is answered from the record, free, and it asks before it repeats a side effect."
      onClose={onClose}
      error={fork.error}
      submit={{ label: "Fork", onSubmit: () => fork.mutate(), busy: fork.isPending, disabled: unreadable }}
    >
      <Field label="Change">
        <Select value={edit} onChange={(event) => setEdit(event.target.value)}>
          {isModel && <option value="prompt">The agent’s prompt or model</option>}
          {step.kind !== "question" && <option value="result">{isModel ? "The reply" : "The result"}</option>}
          <option value="again">Nothing: do this step again</option>
        </Select>
      </Field>
      {edit === "prompt" && (
        <Field label="System prompt">
          <Textarea rows={9} value={prompt} onChange={(event) => setPrompt(event.target.value)} />
        </Field>
      )}
      {edit === "prompt" && models.length > 0 && (
        <Field label="Model">
          <Select value={model} onChange={(event) => setModel(event.target.value)}>
            <option value="">The same ({step.name})</option>
            {models.map(({ name }) => (
              <option key={name}>{name}</option>
            ))}
          </Select>
        </Field>
      )}
      {edit === "result" && (
        <Field
          label={isModel ? "Reply" : "Result"}
          hint="The run goes on as if the step had given this."
          error={unreadable && "This is not valid JSON."}
        >
          <Textarea
            className={isModel ? undefined : "mono"}
            rows={9}
            value={result}
            onChange={(event) => setResult(event.target.value)}
          />
        </Field>
      )}
    </Dialog>
  );
}
