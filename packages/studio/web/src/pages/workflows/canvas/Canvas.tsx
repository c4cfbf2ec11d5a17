import { Background, Panel, ReactFlow, ReactFlowProvider, useReactFlow } from "@xyflow/react";
import "@xyflow/react/dist/base.css";
import { Maximize, WandSparkles, ZoomIn, ZoomOut } from "lucide-react";
import { type DragEvent, type ReactNode, useMemo, useRef, useState } from "react";
import { IconButton } from "@/ui";
import { equal } from "../model/data";
import type { Diagram, Wire } from "../model/diagram";
import { type Layout, type Point, type Positions, sizeOf } from "../model/layout";
import { BoxNode, type BoxNodeType, type Mark } from "./BoxNode";
import styles from "./canvas.module.css";
import { useFraming } from "./useFraming";
import { idAt, useWiring } from "./useWiring";
import { WireEdge, type WireEdgeType } from "./WireEdge";

export const DRAGGED = "application/x-stretto-piece";

export interface Editing {
  move: (moved: Positions) => void;
  tidy: () => void;
  connect: (source: string, target: string) => void;
  retarget: (wire: Wire, target: string) => void;
  /** `onto` is the box or the wire under the pointer. */
  drop: (piece: string, at: Point, onto?: string) => void;
}

interface CanvasProps {
  label: string;
  diagram: Diagram;
  layout: Layout;
  marks: Map<string, Mark>;
  selection: string[];
  onSelect?: (change: (selection: string[]) => string[]) => void;
  /** The box to keep in view. */
  focus?: string;
  editing?: Editing;
  /** Part of a page that scrolls, so the wheel is left to the page. */
  embedded?: boolean;
  children?: ReactNode;
}

const NODE_TYPES = { box: BoxNode };
const EDGE_TYPES = { wire: WireEdge };
const MULTIPLE = ["Meta", "Control"];
const GRID: [number, number] = [2, 2];

/** The same objects as last time wherever nothing changed, so that React Flow draws only the rest. */
function useUnchanged<T extends { id: string }>(items: T[]): T[] {
  const last = useRef(new Map<string, T>());
  return useMemo(() => {
    const kept = items.map((item) =>
      equal(last.current.get(item.id), item) ? (last.current.get(item.id) as T) : item,
    );
    last.current = new Map(kept.map((item) => [item.id, item]));
    return kept;
  }, [items]);
}

function Flow({ label, diagram, layout, marks, selection, onSelect, focus, editing, embedded, children }: CanvasProps) {
  const flow = useReactFlow();
  const framing = useFraming(diagram.boxes, layout.positions, embedded ? 0.35 : 0.55, focus);
  const [dragged, setDragged] = useState(new Map<string, Point>());
  const [hovered, setHovered] = useState<string>();
  const wiring = useWiring(editing);
  const canWire = Boolean(editing) && diagram.free;

  const placed = useUnchanged(
    useMemo(
      () =>
        diagram.boxes.map((box): BoxNodeType => {
          const mark = marks.get(box.id);
          return {
            id: box.id,
            type: "box",
            position: layout.positions.get(box.id) ?? { x: 0, y: 0 },
            ...sizeOf(box),
            measured: sizeOf(box),
            data: { box, mark },
            selected: selection.includes(box.id),
            className: hovered === box.id ? styles.hovered : undefined,
            ariaLabel: [box.title, box.kind !== "empty" && box.role, mark?.status].filter(Boolean).join(", "),
          };
        }),
      [diagram, layout, marks, selection, hovered],
    ),
  );
  const nodes = useMemo(
    () => placed.map((node) => (dragged.has(node.id) ? { ...node, position: dragged.get(node.id) as Point } : node)),
    [placed, dragged],
  );
  const edges = useUnchanged(
    useMemo(() => {
      const titles = new Map(diagram.boxes.map((box) => [box.id, box.title]));
      const top = (id: string) => layout.positions.get(id)?.y;
      return diagram.wires.map(
        (wire): WireEdgeType => ({
          id: wire.id,
          type: "wire",
          source: wire.source,
          target: wire.target,
          data: { wire, via: layout.routes.get(wire.id), mark: marks.get(wire.id) },
          // A level wire's label lies where its siblings fan out, so they pass behind it.
          zIndex: wire.label && top(wire.source) !== top(wire.target) ? -1 : 0,
          selected: selection.includes(wire.id),
          selectable: diagram.free && !embedded,
          reconnectable: canWire && selection.includes(wire.id) && "target",
          className: hovered === wire.id ? styles.hovered : undefined,
          ariaLabel: `${titles.get(wire.source)} to ${titles.get(wire.target)}${wire.label ? `: ${wire.label}` : ""}`,
        }),
      );
    }, [diagram, layout, marks, selection, hovered, canWire, embedded]),
  );

  function select(id: string, selected: boolean) {
    onSelect?.((old) => [...old.filter((each) => each !== id), ...(selected ? [id] : [])]);
  }
  function dragOver(event: DragEvent) {
    if (!editing || !event.dataTransfer.types.includes(DRAGGED)) return;
    event.preventDefault();
    setHovered(idAt(event.target));
  }
  function drop(event: DragEvent) {
    event.preventDefault();
    setHovered(undefined);
    const [piece, onto] = [event.dataTransfer.getData(DRAGGED), idAt(event.target)];
    if (diagram.free && !onto) framing.hold();
    if (piece) editing?.drop(piece, flow.screenToFlowPosition({ x: event.clientX, y: event.clientY }), onto);
  }

  return (
    <ReactFlow<BoxNodeType, WireEdgeType>
      className={styles.canvas}
      aria-label={label}
      data-wiring={canWire || undefined}
      nodes={nodes}
      edges={edges}
      nodeTypes={NODE_TYPES}
      edgeTypes={EDGE_TYPES}
      minZoom={0.05}
      maxZoom={1.6}
      snapToGrid
      snapGrid={GRID}
      deleteKeyCode={null}
      multiSelectionKeyCode={MULTIPLE}
      nodesDraggable={Boolean(editing)}
      nodesConnectable={canWire}
      nodesFocusable={Boolean(onSelect)}
      edgesFocusable={diagram.free && !embedded}
      elementsSelectable={Boolean(onSelect)}
      nodeDragThreshold={3}
      zoomOnScroll={false}
      zoomOnDoubleClick={false}
      panOnScroll={!embedded}
      preventScrolling={!embedded}
      onMove={(event) => event && framing.hold()}
      onNodesChange={(changes) => {
        const [moving, dropped] = [new Map<string, Point>(), new Map<string, Point>()];
        for (const change of changes) {
          if (change.type === "select") select(change.id, change.selected);
          if (change.type === "position" && change.position) {
            (change.dragging ? moving : dropped).set(change.id, change.position);
          }
        }
        if (!moving.size && !dropped.size) return;
        framing.hold();
        setDragged(moving);
        if (dropped.size) editing?.move(Object.fromEntries(dropped));
      }}
      onEdgesChange={(changes) => {
        for (const change of changes) if (change.type === "select") select(change.id, change.selected);
      }}
      {...wiring}
      onDragOver={dragOver}
      onDragLeave={() => setHovered(undefined)}
      onDrop={drop}
    >
      <Background gap={20} size={1.2} />
      <Panel position="bottom-left" className={styles.controls}>
        <IconButton size="sm" icon={ZoomOut} label="Zoom out" onClick={() => [framing.hold(), flow.zoomOut()]} />
        <IconButton size="sm" icon={ZoomIn} label="Zoom in" onClick={() => [framing.hold(), flow.zoomIn()]} />
        <IconButton size="sm" icon={Maximize} label="Show everything" onClick={framing.fit} />
        {editing && (
          <IconButton
            size="sm"
            icon={WandSparkles}
            label="Tidy up"
            onClick={() => [framing.release(), editing.tidy()]}
          />
        )}
      </Panel>
      {children}
    </ReactFlow>
  );
}

export function Canvas(props: CanvasProps) {
  return (
    <ReactFlowProvider>
      <Flow {...props} />
    </ReactFlowProvider>
  );
}
