import { Handle, type Node, type NodeProps, Position } from "@xyflow/react";
import { Repeat, UserCheck } from "lucide-react";
import { memo } from "react";
import { statusLook } from "@/ui";
import type { Box } from "../model/diagram";
import styles from "./canvas.module.css";
import { ICONS } from "./icons";

/** A run's status, or `error` or `warning` with what is wrong. */
export interface Mark {
  status: string;
  note?: string;
}

export type BoxNodeType = Node<{ box: Box; mark?: Mark }, "box">;

export const BoxNode = memo(function BoxNode({ data: { box, mark }, isConnectable }: NodeProps<BoxNodeType>) {
  const Icon = ICONS[box.kind];
  const look = mark && statusLook(mark.status);
  const isPill = box.kind === "start" || box.kind === "end" || (box.kind === "empty" && box.optional);
  return (
    <div
      className={isPill ? styles.pill : styles.box}
      data-kind={box.kind}
      data-tone={look?.tone}
      data-status={mark?.status}
      title={mark?.note}
    >
      {box.kind !== "start" && <Handle type="target" position={Position.Left} isConnectable={isConnectable} />}
      <span className={styles.icon}>
        <Icon />
      </span>
      {isPill ? (
        <span className="truncate">{box.title}</span>
      ) : (
        <span className={styles.text}>
          <strong className="truncate">{box.title}</strong>
          {box.detail && <span className="truncate">{box.detail}</span>}
        </span>
      )}
      {!isPill && box.kind !== "empty" && (
        <span className={styles.tags}>
          {box.approval && (
            <span>
              <UserCheck /> approval
            </span>
          )}
          {box.over && (
            <span>
              <Repeat /> for each
            </span>
          )}
          {box.role && <span className="truncate">{box.role}</span>}
        </span>
      )}
      {look && (
        <span className={styles.mark}>
          <look.icon className={mark.status === "running" ? "spin" : undefined} />
        </span>
      )}
      {box.kind !== "end" && <Handle type="source" position={Position.Right} isConnectable={isConnectable} />}
    </div>
  );
});
