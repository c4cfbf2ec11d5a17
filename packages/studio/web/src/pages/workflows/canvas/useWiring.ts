import type { ReactFlowProps } from "@xyflow/react";
import { useMemo } from "react";
import type { BoxNodeType } from "./BoxNode";
import type { Editing } from "./Canvas";
import type { WireEdgeType } from "./WireEdge";

export const idAt = (target: EventTarget | null, among = ".react-flow__node, .react-flow__edge") =>
  (target as Element | null)?.closest?.(among)?.getAttribute("data-id") ?? undefined;

const boxAt = (target: EventTarget | null) => idAt(target, ".react-flow__node");

/** A wire may be let go anywhere on a box, not only on its handle. New handlers would redraw every wire. */
export function useWiring(editing?: Editing) {
  return useMemo((): ReactFlowProps<BoxNodeType, WireEdgeType> => {
    let isRewiring = false;
    return {
      onConnect: ({ source, target }) => editing?.connect(source, target),
      onConnectEnd(event, { isValid, fromNode, fromHandle }) {
        const onto = boxAt(event.target);
        if (isValid || isRewiring || !fromNode || !onto || onto === fromNode.id) return;
        if (fromHandle?.type === "source") editing?.connect(fromNode.id, onto);
        else editing?.connect(onto, fromNode.id);
      },
      onReconnectStart() {
        isRewiring = true;
      },
      onReconnect: (edge, { target }) => edge.data && editing?.retarget(edge.data.wire, target),
      onReconnectEnd(event, edge, _, { isValid }) {
        isRewiring = false;
        const onto = boxAt(event.target);
        if (!isValid && onto && edge.data) editing?.retarget(edge.data.wire, onto);
      },
    };
  }, [editing]);
}
