import { ArrowRight, GitCompareArrows, Workflow } from "lucide-react";
import { useState } from "react";
import type { Schemas } from "@/api/client";
import { useWorkflows, useWorkflowVersions } from "@/api/lists";
import { useProject } from "@/lib/project";
import { useFilters } from "@/lib/useFilters";
import { Button, EmptyState, LinkButton, Loaded, Page, Select, Tabs } from "@/ui";
import { BlueprintInput } from "../projects/BlueprintInput";
import { Comparison } from "./Comparison";

const TABS = [
  { id: "versions", label: "Versions of a workflow" },
  { id: "files", label: "Two blueprints" },
] as const;

export default function DiffPage() {
  const project = useProject();
  const workflows = useWorkflows(project.id);
  const [filters, setFilters] = useFilters({ tab: "versions", workflow: "" });
  return (
    <Page title="Diff">
      <Tabs label="What to compare" tabs={TABS} value={filters.tab} onChange={(tab) => setFilters({ tab })}>
        {filters.tab === "files" ? (
          <Files />
        ) : (
          <Loaded query={workflows}>
            {(all) => {
              const chosen = all.find(({ id }) => id === filters.workflow) ?? all[0];
              return chosen ? (
                <Versions workflow={chosen} all={all} />
              ) : (
                <EmptyState
                  icon={GitCompareArrows}
                  title="Nothing to compare yet"
                  actions={
                    <LinkButton variant="primary" icon={Workflow} to={project.path("workflows")}>
                      Build a workflow
                    </LinkButton>
                  }
                >
                  Publish a workflow and change it. This page then shows what changed, and what that could break.
                </EmptyState>
              );
            }}
          </Loaded>
        )}
      </Tabs>
    </Page>
  );
}

const nameOf = (version: string) => (version === "draft" ? "Draft" : `Version ${version}`);

function Versions({ workflow, all }: { workflow: Schemas["Workflow"]; all: Schemas["Workflow"][] }) {
  const [filters, setFilters] = useFilters({ workflow: "", from: "", to: "" });
  const versions = useWorkflowVersions(workflow.id).data ?? [];
  // By default, the latest change.
  const current = workflow.version;
  const to = filters.to || (workflow.changed || current === null || current === 1 ? "draft" : String(current));
  const from = filters.from || (to === "draft" ? String(current ?? "draft") : String(Math.max(1, Number(to) - 1)));
  const side = (version: string): Schemas["DiffSide"] => ({
    workflow: workflow.id,
    version: version === "draft" ? version : Number(version),
  });
  const options = [
    <option key="draft" value="draft">
      Draft
    </option>,
    ...versions.map(({ number, current }) => (
      <option key={number} value={number}>
        Version {number}
        {current && " (current)"}
      </option>
    )),
  ];
  return (
    <>
      <div className="toolbar">
        <Select
          aria-label="Workflow"
          value={workflow.id}
          onChange={(event) => setFilters({ workflow: event.target.value, from: "", to: "" })}
        >
          {all.map(({ id, name }) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </Select>
        <Select
          aria-label="From"
          value={from}
          onChange={(event) => setFilters({ workflow: workflow.id, from: event.target.value, to })}
        >
          {options}
        </Select>
        <ArrowRight className="muted" />
        <Select
          aria-label="To"
          value={to}
          onChange={(event) => setFilters({ workflow: workflow.id, from, to: event.target.value })}
        >
          {options}
        </Select>
      </div>
      <Comparison sides={{ old: side(from), new: side(to) }} labels={[nameOf(from), nameOf(to)]} />
    </>
  );
}

function Files() {
  const [before, setBefore] = useState("");
  const [after, setAfter] = useState("");
  const [sides, setSides] = useState<Schemas["DiffSides"]>();
  return (
    <>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          setSides({ old: { yaml: before }, new: { yaml: after } });
        }}
      >
        <div className="grid">
          <BlueprintInput label="Before" value={before} onChange={setBefore} />
          <BlueprintInput label="After" value={after} onChange={setAfter} />
        </div>
        <div>
          <Button type="submit" variant="primary" icon={GitCompareArrows}>
            Compare
          </Button>
        </div>
      </form>
      {sides && <Comparison sides={sides} labels={["Before", "After"]} />}
    </>
  );
}
