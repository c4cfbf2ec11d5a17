import { useQuery } from "@tanstack/react-query";
import { Lock, Workflow } from "lucide-react";
import type { ReactNode } from "react";
import { useSearchParams } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { sentenceCase } from "@/lib/format";
import { useProject } from "@/lib/project";
import { EmptyState, ErrorState, LinkButton, Loading, Page } from "@/ui";
import { useDatasets, useEvaluators, useWorkflows } from "../choices";
import styles from "../measuring.module.css";
import type { Controls, Work } from "../work/work";

/** What every kind of work is started with. */
export type Setup = Omit<Schemas["NewEvaluation"], "split" | "reuse">;

export interface SetupProps<T = Setup> {
  value: T;
  change: (changes: Partial<T>) => void;
}

/** The workflow, dataset and evaluators of some work by their ids, however its request named them. */
export function subjectOf({ pins }: Work): Setup {
  return {
    workflow: pins.workflow.id,
    dataset: pins.dataset.id,
    evaluators: pins.evaluators.map(({ id }) => id),
    bundle: undefined,
    evaluation: undefined,
  };
}

/**
 * The page of a form that starts work. It begins from `?workflow=`, `?dataset=` and `?dataset_version=`, or from the
 * evaluation in `?from=`, and chooses whatever the project has only one of.
 */
export function Prepared({
  noun,
  title,
  children,
}: {
  noun: Controls["noun"];
  title?: string;
  children: (initial: Setup) => ReactNode;
}) {
  const project = useProject();
  const [search] = useSearchParams();
  const [workflows, datasets, evaluators] = [useWorkflows(), useDatasets(), useEvaluators()];
  const evaluation_id = search.get("from") ?? "";
  const source = useQuery({
    queryKey: ["evaluation", evaluation_id],
    queryFn: () => unwrap(api.GET("/api/evaluations/{evaluation_id}", { params: { path: { evaluation_id } } })),
    enabled: Boolean(evaluation_id),
  });

  function initial(): Setup {
    const only = <T,>(items?: T[]) => (items?.length === 1 ? items[0] : undefined);
    const wanted = source.data?.pins.workflow.id ?? search.get("workflow");
    const workflow = workflows.data?.find(({ id }) => id === wanted) ?? only(workflows.data);
    const draft = workflow?.version === null;
    if (source.data) {
      const { allow_tools, tool_results, ceilings, repeats, concurrency, timeout, simulate } = source.data.request;
      return {
        ...subjectOf(source.data),
        draft,
        allow_tools,
        tool_results,
        ceilings,
        repeats,
        concurrency,
        timeout,
        simulate,
      };
    }
    return {
      workflow: workflow?.id,
      draft,
      dataset: search.get("dataset") ?? only(datasets.data)?.id,
      dataset_version: Number(search.get("dataset_version")) || undefined,
      evaluators: evaluators.data?.length === 1 ? evaluators.data.map(({ id }) => id) : [],
    };
  }

  function content() {
    if (!project.canRun)
      return (
        <EmptyState icon={Lock} tone="neutral" title={`Viewers cannot start an ${noun}`}>
          An owner of the project can make you an editor.
        </EmptyState>
      );
    const missing = [workflows, datasets, evaluators, ...(evaluation_id ? [source] : [])].find(({ data }) => !data);
    if (missing) return missing.error ? <ErrorState error={missing.error} retry={missing.refetch} /> : <Loading />;
    if (workflows.data?.length) return children(initial());
    return (
      <EmptyState
        icon={Workflow}
        title="There is no workflow to measure"
        actions={
          <LinkButton variant="primary" icon={Workflow} to={project.path("workflows")}>
            Build a workflow
          </LinkButton>
        }
      >
        Build or import one first.
      </EmptyState>
    );
  }
  return (
    <Page
      title={title ?? `New ${noun}`}
      breadcrumbs={[{ label: sentenceCase(`${noun}s`), to: project.path(`${noun}s`) }]}
    >
      <div className={`stack ${styles.narrow}`}>{content()}</div>
    </Page>
  );
}
