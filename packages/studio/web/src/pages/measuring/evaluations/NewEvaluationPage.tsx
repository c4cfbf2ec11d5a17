import { Play } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { useProject } from "@/lib/project";
import { Button, Card, Checkbox, ErrorNotice, Field, Input } from "@/ui";
import styles from "../measuring.module.css";
import { SplitSelect } from "../parts";
import { LimitFields } from "../setup/Limits";
import { Prepared, type Setup } from "../setup/Prepared";
import { CaseFields, casesProblem, WorkflowFields } from "../setup/Subject";

type Request = Schemas["NewEvaluation"];

export default function NewEvaluationPage() {
  return <Prepared noun="evaluation">{(initial) => <Form initial={initial} />}</Prepared>;
}

function Form({ initial }: { initial: Setup }) {
  const project = useProject();
  const navigate = useNavigate();
  const [value, setValue] = useState<Request>(initial);
  const change = (changes: Partial<Request>) => setValue((before) => ({ ...before, ...changes }));
  const start = useAction(
    () => unwrap(api.POST("/api/evaluations", { params: { query: { project: project.id } }, body: value })),
    {
      inline: true,
      onSuccess: ({ id }) => navigate(project.path(`evaluations/${id}`), { replace: true }),
    },
  );
  const problem = casesProblem(value);
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        start.mutate();
      }}
    >
      <Card title="What to evaluate">
        <WorkflowFields value={value} change={change} />
        <Field label="Name">
          <Input
            maxLength={100}
            placeholder="Optional, such as what you changed"
            onChange={({ target }) => change({ name: target.value.trim() || undefined })}
          />
        </Field>
      </Card>
      <Card title="Cases and scoring">
        <CaseFields value={value} change={change} />
      </Card>
      <Card title="Limits">
        <LimitFields value={value} change={change}>
          <Field label="Split">
            <SplitSelect
              none="All cases"
              onChange={({ target }) => change({ split: (target.value || undefined) as Request["split"] })}
            />
          </Field>
          <Checkbox
            label="Reuse unchanged model calls from other evaluations that have this on"
            onChange={({ target }) => change({ reuse: target.checked })}
          />
        </LimitFields>
      </Card>
      <ErrorNotice error={start.error} />
      <div className={`row ${styles.submit}`}>
        <span className="muted push">{problem}</span>
        <Button type="submit" variant="primary" icon={Play} busy={start.isPending} disabled={Boolean(problem)}>
          Start evaluation
        </Button>
      </div>
    </form>
  );
}
