import { useQuery } from "@tanstack/react-query";
import { useRef, useState } from "react";
import { useNavigate, useSearchParams } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { useProject } from "@/lib/project";
import { Button, Facts, Field, Input, Loaded } from "@/ui";
import styles from "../measuring.module.css";
import { NumberField } from "../parts";
import { describeLimits, describeObjective } from "../setup/describe";
import { LimitFields } from "../setup/Limits";
import { ObjectiveFields } from "../setup/ObjectiveFields";
import { OptimizationPlan } from "../setup/Plans";
import { Prepared, subjectOf } from "../setup/Prepared";
import { CaseFields, casesProblem, useSubjectFacts, WorkflowFields } from "../setup/Subject";
import { type Step, Wizard } from "../setup/Wizard";
import { describeSearch, SearchFields } from "./SearchFields";

type Request = Schemas["NewOptimization"];

/** With `?draft=`, it edits that optimization. */
export default function NewOptimizationPage() {
  const optimization_id = useSearchParams()[0].get("draft") ?? "";
  const draft = useQuery({
    queryKey: ["optimization", optimization_id, "draft"],
    queryFn: () => unwrap(api.GET("/api/optimizations/{optimization_id}", { params: { path: { optimization_id } } })),
    enabled: Boolean(optimization_id),
    gcTime: 0,
  });
  return (
    <Prepared noun="optimization" title={optimization_id ? "Edit the draft" : undefined}>
      {(initial) =>
        optimization_id ? (
          <Loaded query={draft}>
            {(work) => <Form draftId={work.id} initial={{ ...work.request, ...subjectOf(work), name: work.name }} />}
          </Loaded>
        ) : (
          <Form initial={{ ...initial, strategies: ["tune", "examples"] }} />
        )
      }
    </Prepared>
  );
}

function Form({ initial, draftId }: { initial: Request; draftId?: string }) {
  const project = useProject();
  const navigate = useNavigate();
  const [at, move] = useState(0);
  const [name, setName] = useState(initial.name ?? "");
  const [value, setValue] = useState(initial);
  const change = (changes: Partial<Request>) => setValue((before) => ({ ...before, ...changes }));
  const subject = useSubjectFacts(value);

  const questions: Step[] = [
    {
      label: "Subject",
      title: "What should improve, and on which cases?",
      problem: casesProblem(value),
      content: (
        <>
          <WorkflowFields value={value} change={change} />
          <CaseFields value={value} change={change} />
        </>
      ),
    },
    {
      label: "Objective",
      title: "What counts as better?",
      content: <ObjectiveFields value={value.objective} onChange={(objective) => change({ objective })} />,
    },
    { label: "Search", title: "What may it change?", content: <SearchFields value={value} change={change} /> },
    {
      label: "Limits",
      title: "What may it use?",
      content: (
        <LimitFields value={value} change={change}>
          <div className={styles.fields}>
            <NumberField
              label="Most validation and held-out cases"
              placeholder="500"
              value={value.max_cases}
              onChange={(max_cases) => change({ max_cases })}
            />
            <NumberField
              label="Seed"
              placeholder="0"
              min={0}
              value={value.seed}
              onChange={(seed) => change({ seed })}
            />
          </div>
        </LimitFields>
      ),
    },
  ];

  const params = { query: { project: project.id } };
  const plan = useQuery({
    queryKey: ["optimization plan", params, value],
    queryFn: () => unwrap(api.POST("/api/optimizations/plan", { params, body: value })),
    enabled: at === questions.length,
  });
  // If starting fails, the next try must not leave a second draft.
  const saved = useRef(draftId);
  async function store(thenStart: boolean) {
    const body = { ...value, name: name.trim() || undefined };
    const { id } = await unwrap(
      saved.current
        ? api.PUT("/api/optimizations/{optimization_id}", {
            params: { path: { optimization_id: saved.current } },
            body,
          })
        : api.POST("/api/optimizations", { params, body }),
    );
    saved.current = id;
    if (thenStart)
      await unwrap(
        api.POST("/api/optimizations/{optimization_id}/start", { params: { path: { optimization_id: id } } }),
      );
    return id;
  }
  const save = useAction(store, {
    inline: true,
    onSuccess: (id) => navigate(project.path(`optimizations/${id}`), { replace: true }),
    refresh: [["optimization"], ["optimizations"], ["datasets"], ["evaluators"]],
  });
  const review = (
    <>
      <Loaded query={plan}>{(found) => <OptimizationPlan plan={found} />}</Loaded>
      <Facts
        facts={{
          ...subject,
          ...describeObjective(value.objective),
          ...describeSearch(value),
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
        label: "Start optimization",
        onSubmit: () => save.mutate(true),
        busy: save.isPending,
        disabled: !plan.data?.ok,
        error: save.error,
      }}
      alternative={
        <Button disabled={save.isPending} onClick={() => save.mutate(false)}>
          Save as draft
        </Button>
      }
    />
  );
}
