import { useMemo } from "react";
import { Canvas } from "./canvas/Canvas";
import { asMapping, asText, getIn } from "./model/data";
import type { Box } from "./model/diagram";
import { arrange } from "./model/layout";
import { mainWorkflow } from "./model/members";
import { diagramOf } from "./model/shapes";
import { read } from "./model/source";

interface WorkflowGraphProps {
  /** As data, or as YAML. */
  blueprint: unknown;
  workflow: string;
  /** Any status that `StatusBadge` knows, by the name of a graph's node or of a pattern's agent or workflow. */
  status?: Record<string, string | undefined>;
  selected?: string;
  onSelect?: (name: string) => void;
}

/** A workflow's diagram, to look at. It fills its parent. */
export default function WorkflowGraph({ blueprint, workflow, status, selected, onSelect }: WorkflowGraphProps) {
  const diagram = useMemo(() => {
    const data = asMapping(typeof blueprint === "string" ? read(blueprint).data : blueprint);
    return diagramOf(data, mainWorkflow(data, workflow));
  }, [blueprint, workflow]);
  const layout = useMemo(() => arrange(diagram), [diagram]);
  const marks = useMemo(() => {
    const statuses = diagram.boxes.map((box) => [box.id, { status: asText(getIn(status, [nameOf(box)])) }] as const);
    return new Map(statuses.filter(([, mark]) => mark.status));
  }, [diagram, status]);
  const selection = useMemo(
    () => diagram.boxes.filter((box) => nameOf(box) === selected).map((box) => box.id),
    [diagram, selected],
  );
  function select(change: (selection: string[]) => string[]) {
    const box = diagram.boxes.find(({ id }) => id === change([])[0]);
    if (box?.member) onSelect?.(nameOf(box));
  }
  const focus = [...marks].find(([, mark]) => mark.status === "running")?.[0];
  return (
    <Canvas
      embedded
      label={`Diagram of ${workflow}`}
      {...{ diagram, layout, marks, selection, focus }}
      onSelect={onSelect && select}
    />
  );
}

const nameOf = (box: Box) => (box.member ? box.title : box.id);
