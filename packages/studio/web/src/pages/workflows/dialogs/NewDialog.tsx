import { useMemo, useState } from "react";
import { useNavigate } from "react-router";
import type { Schemas } from "@/api/client";
import { useCatalog } from "@/api/lists";
import { useAction } from "@/api/queries";
import { useProject } from "@/lib/project";
import { Dialog, Loaded } from "@/ui";
import styles from "../builder/builder.module.css";
import type { Mapping } from "../model/data";
import { patternTitle } from "../model/diagram";
import { createWorkflow } from "../requests";
import WorkflowGraph from "../WorkflowGraph";
import { NameInput } from "./NameInput";

/** A blueprint that shows the pattern's shape, with a stand-in for each role. */
function sample({ name: pattern, roles }: Schemas["PatternOffer"]): Mapping {
  const agents: Mapping = { agent: {} };
  const member = (name: string) => Object.assign(agents, { [name]: {} }) && name;
  const filled = (fields: typeof roles): Mapping =>
    Object.fromEntries(
      fields.map(({ name, kind, fields: inner }) => {
        const two = () => [1, 2].map((number) => member(`${name.replace(/s$/, "")} ${number}`));
        if (kind === "records") return [name, [filled(inner)]];
        if (kind === "labelled") return [name, Object.fromEntries(two().map((each, at) => ["ab"[at], each]))];
        return [name, kind === "many" ? two() : kind === "one" ? member(name) : undefined];
      }),
    );
  return { workflows: { sample: { pattern, agents: filled(roles), graph: { nodes: { agent: null } } } }, agents };
}

function Patterns({ patterns }: { patterns: Schemas["PatternOffer"][] }) {
  const [name, setName] = useState("graph");
  const chosen = patterns.find((pattern) => pattern.name === name);
  const blueprint = useMemo(() => chosen && sample(chosen), [chosen]);
  const offered = patterns.filter((pattern) => pattern.name === "graph" || pattern.roles.length);
  return (
    <div className={styles.patterns}>
      <fieldset aria-label="Pattern">
        {offered
          .toSorted((a, b) => Number(b.name === "graph") - Number(a.name === "graph"))
          .map((pattern) => (
            <label key={pattern.name}>
              <input
                type="radio"
                name="pattern"
                value={pattern.name}
                checked={pattern.name === name}
                onChange={() => setName(pattern.name)}
              />
              {pattern.name === "graph" ? "Blank graph" : patternTitle(pattern.name)}
            </label>
          ))}
      </fieldset>
      <div>
        <p>{chosen?.description}</p>
        <div className="grow" inert>
          <WorkflowGraph blueprint={blueprint} workflow="sample" />
        </div>
      </div>
    </div>
  );
}

export default function NewDialog({ onClose }: { onClose: () => void }) {
  const project = useProject();
  const navigate = useNavigate();
  const catalog = useCatalog(project.id);
  const creating = useAction(
    (form: FormData) =>
      createWorkflow(project.id, { name: String(form.get("name")), pattern: String(form.get("pattern")) }),
    {
      inline: true,
      onSuccess: ({ id }) => navigate(project.path(`workflows/${id}`), { replace: true }),
      refresh: [["workflows"]],
    },
  );
  return (
    <Dialog
      wide
      title="New workflow"
      onClose={onClose}
      error={creating.error}
      submit={{ label: "Create", busy: creating.isPending, disabled: !catalog.data, onSubmit: creating.mutate }}
    >
      <NameInput />
      <Loaded query={catalog}>{({ patterns }) => <Patterns patterns={patterns} />}</Loaded>
    </Dialog>
  );
}
