import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { useProject } from "@/lib/project";
import { Checkbox, Facts, Field, Input, Loaded } from "@/ui";
import { SplitSelect } from "../parts";
import { describeLimits, describeObjective } from "../setup/describe";
import { LimitFields } from "../setup/Limits";
import { ObjectiveFields } from "../setup/ObjectiveFields";
import { ExperimentPlan } from "../setup/Plans";
import { Prepared, type Setup } from "../setup/Prepared";
import { CaseFields, casesProblem, useSubjectFacts, WorkflowFields } from "../setup/Subject";
import { type Step, Wizard } from "../setup/Wizard";
import { ArmValues } from "./ArmValues";
import { Contestants, EMPTY_LINEUP, lineupProblem, requestOf } from "./Contestants";

type Request = Schemas["NewExperiment"];

export default function NewExperimentPage() {
  return <Prepared noun="experiment">{(initial) => <Form initial={initial} />}</Prepared>;
}

function Form({ initial }: { initial: Setup }) {
  const project = useProject();
  const navigate = useNavigate();
  const [at, move] = useState(0);
  const [name, setName] = useState("");
  const [lineup, setLineup] = useState(EMPTY_LINEUP);
  const [value, setValue] = useState<Request>(initial);
  const change = (changes: Partial<Request>) => setValue((before) => ({ ...before, ...changes }));
  const subject = useSubjectFacts(value);

  const questions: Step[] = [
    {
      label: "Baseline",
      title: "Which version is there to beat?",
      content: <WorkflowFields value={value} change={change} />,
    },
    {
      label: "Candidates",
      title: "What should run against it?",
      problem: lineupProblem(lineup, value),
      content: (
        <Contestants baseline={value} value={lineup} change={(changes) => setLineup({ ...lineup, ...changes })} />
      ),
    },
    {
      label: "Cases",
      title: "On which cases?",
      problem: casesProblem(value),
      content: <CaseFields value={value} change={change} />,
    },
    {
      label: "Objective",
      title: "What counts as winning?",
      content: <ObjectiveFields value={value.objective} onChange={(objective) => change({ objective })} />,
    },
    {
      label: "Limits",
      title: "What may it use?",
      content: (
        <LimitFields value={value} change={change}>
          <Field label="Split">
            <SplitSelect
              none="All cases"
              value={value.split ?? ""}
              onChange={({ target }) => change({ split: (target.value || undefined) as Request["split"] })}
            />
          </Field>
          <Checkbox
            label="Drop a candidate early if it is plainly no better"
            checked={value.stop_early ?? true}
            onChange={({ target }) => change({ stop_early: target.checked })}
          />
        </LimitFields>
      ),
    },
  ];

  const [params, body] = [{ query: { project: project.id } }, { ...value, ...requestOf(lineup) }];
  const plan = useQuery({
    queryKey: ["experiment plan", params, body],
    queryFn: () => unwrap(api.POST("/api/v1/harness/experiments/plan", { params, body })),
    enabled: at === questions.length,
  });
  const start = useAction(
    () =>
      unwrap(api.POST("/api/v1/harness/experiments", { params, body: { ...body, name: name.trim() || undefined } })),
    {
      inline: true,
      onSuccess: ({ id }) => navigate(project.path(`experiments/${id}`), { replace: true }),
      refresh: [["experiments"], ["datasets"], ["evaluators"]],
    },
  );
  const review = (
    <>
      <Loaded query={plan}>{(found) => <ExperimentPlan plan={found} />}</Loaded>
      <Facts
        facts={{
          ...subject,
          Candidates: plan.data?.candidates.length
            ? plan.data.candidates.map((each) => (
                <div key={each}>
                  {each}
                  <ArmValues name={each} space={body.space} />
                </div>
              ))
            : null,
          ...describeObjective(value.objective),
          ...describeLimits(value),
        }}
      />
      <Field label="Name">
        <Input maxLength={100} placeholder="Optional" value={name} onChange={({ target }) => setName(target.value)} />
      </Field>
    </>
  );
  return (
    <Wizard
      at={at}
      onMove={move}
      steps={[...questions, { label: "Review", title: "The plan", content: review }]}
      finish={{
        label: "Start experiment",
        onSubmit: start.mutate,
        busy: start.isPending,
        disabled: !plan.data?.ok,
        error: start.error,
      }}
    />
  );
}
