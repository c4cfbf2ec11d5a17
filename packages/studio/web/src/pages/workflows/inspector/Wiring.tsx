import { ArrowDown, ArrowRight, ArrowUp, GitBranch, Plus, Trash2, X } from "lucide-react";
import { Button, Field, IconButton, Menu, Select } from "@/ui";
import { useBuilder } from "../builder/context";
import { asMapping, getIn } from "../model/data";
import { END, START, type Wire } from "../model/diagram";
import * as graphs from "../model/graph";
import { graphPath } from "../model/pieces";
import styles from "./inspector.module.css";
import { Fields, Head, Problems, Section } from "./parts";

const titleOf = (id: string) => (id === END ? "End" : id === START ? "Start" : id);

function useWiring(source: string) {
  const builder = useBuilder();
  const graph = asMapping(getIn(builder.data, graphPath(builder.workflow)));
  const targets = builder.diagram.boxes
    .map(({ id }) => id)
    .filter((id) => id !== START && (id !== END || source !== START));
  return { ...builder, graph, targets, at: [...graphPath(builder.workflow), "nodes", source] };
}

function Condition({ source, branch, label }: { source: string; branch: number; label: string }) {
  const { at } = useWiring(source);
  const hint = `CEL, such as ${source}.contains('yes')`;
  return (
    <Fields
      path={[...at, "branches", branch]}
      schema="BranchSpec"
      only={["when"]}
      looks={{ when: { label, mono: true, multiline: true, hint: branch ? undefined : hint } }}
    />
  );
}

/** The nodes that one way leads to. Several run in parallel. */
function Targets({ source, branch }: { source: string; branch?: number }) {
  const { graph, targets, locked, editGraph } = useWiring(source);
  const way = { source, branch };
  const current = graphs.targetsOf(graph, way);
  const connect = (target: string) =>
    editGraph((now) =>
      branch === undefined
        ? graphs.connect(now, source, target)
        : graphs.setTargets(now, way, [...current.filter((each) => each !== END), target]),
    );
  const free = targets.filter((target) => !current.includes(target));
  return (
    <div className="row wrap" data-targets={branch ?? "next"}>
      {current.map((target) => (
        <span key={target} className={styles.target}>
          <ArrowRight />
          <span className="truncate">{titleOf(target)}</span>
          {!locked && (current.length > 1 || (target !== END && source !== START)) && (
            <IconButton
              size="sm"
              icon={X}
              label={`Disconnect ${titleOf(target)}`}
              onClick={() =>
                editGraph((now) =>
                  current.length > 1 ? graphs.disconnect(now, { ...way, target }) : graphs.setTargets(now, way, [END]),
                )
              }
            />
          )}
        </span>
      ))}
      {!locked && free.length > 0 && (
        <Menu
          label={branch === undefined ? "Connect to" : `Connect branch ${branch + 1} to`}
          className="button ghost sm"
          items={free.map((target) => ({ key: target, label: titleOf(target), onSelect: () => connect(target) }))}
        >
          <Plus /> Connect
        </Menu>
      )}
    </div>
  );
}

export function Wiring({ source }: { source: string }) {
  const { graph, at, workflow, locked, editGraph } = useWiring(source);
  const branches = [...graphs.branchesOf(graph, source).keys()];
  const move = (from: number, to: number) => editGraph((now) => graphs.moveBranch(now, source, from, to));
  return (
    <Section title="Leads to">
      {branches.map((branch) => (
        <div key={branch} className={styles.branch}>
          <Condition source={source} branch={branch} label={branch ? "Or else, if" : "If"} />
          <Problems path={[...at, "branches", branch]} shown={["when"]} />
          <Targets source={source} branch={branch} />
          {!locked && (
            <div className={styles.corner}>
              {branch > 0 && (
                <IconButton size="sm" icon={ArrowUp} label="Try earlier" onClick={() => move(branch, branch - 1)} />
              )}
              {branch < branches.length - 1 && (
                <IconButton size="sm" icon={ArrowDown} label="Try later" onClick={() => move(branch, branch + 1)} />
              )}
              <IconButton
                size="sm"
                icon={Trash2}
                label={`Remove branch ${branch + 1}`}
                onClick={() => editGraph((now) => graphs.removeBranch(now, source, branch))}
              />
            </div>
          )}
        </div>
      ))}
      <div className="stack tight">
        {branches.length > 0 && <span className={styles.label}>Otherwise</span>}
        <Problems path={source === START ? [...graphPath(workflow), "start"] : [...at, "next"]} />
        <Targets source={source} />
      </div>
      {!locked && source !== START && (
        <div>
          <Button
            size="sm"
            icon={GitBranch}
            onClick={() => editGraph((now) => graphs.addBranch(now, source, `${source} != null`, END))}
          >
            Add a branch
          </Button>
        </div>
      )}
    </Section>
  );
}

export function WireInspector({ wire }: { wire: Wire }) {
  const { source, branch, target } = wire;
  const { graph, targets, locked, editGraph } = useWiring(source);
  const count = graphs.branchesOf(graph, source).length;
  const kind =
    branch !== undefined ? `Branch ${branch + 1} of ${count}` : count ? "Taken if no branch is" : "Always taken";
  const selecting = (change: Partial<Wire>) => ({ select: [graphs.wireId({ ...wire, ...change })] });
  return (
    <>
      <Head icon={GitBranch} title={`${titleOf(source)} → ${titleOf(target)}`} kind={kind} removes={wire.id} />
      <Section>
        {branch !== undefined && <Condition source={source} branch={branch} label="Condition" />}
        <Field label="Leads to">
          <Select
            value={target}
            disabled={locked}
            onChange={({ target: { value } }) =>
              editGraph((now) => graphs.retarget(now, wire, value), selecting({ target: value }))
            }
          >
            {targets.map((id) => (
              <option key={id} value={id}>
                {titleOf(id)}
              </option>
            ))}
          </Select>
        </Field>
        {!locked && branch === undefined && source !== START && (
          <Button
            icon={GitBranch}
            onClick={() =>
              editGraph((now) => graphs.makeConditional(now, wire, `${source} != null`), selecting({ branch: count }))
            }
          >
            Add a condition
          </Button>
        )}
      </Section>
    </>
  );
}
