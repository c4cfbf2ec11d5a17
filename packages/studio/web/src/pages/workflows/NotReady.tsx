import type { ReactNode } from "react";
import type { Schemas } from "@/api/client";
import { Button, Notice } from "@/ui";

interface NotReadyProps {
  plan?: Schemas["Plan"];
  onSimulate: () => void;
  /** The label of the button that turns to stand-ins. */
  children: ReactNode;
}

/** Says, before anything is started, why a workflow cannot run for real. */
export function NotReady({ plan, onSimulate, children }: NotReadyProps) {
  if (!plan || plan.ready) return null;
  const cause = plan.issues.find((issue) => issue.severity === "error") ?? plan.issues[0];
  return (
    <Notice tone="warning">
      <div className="stack tight">
        <p>
          This workflow cannot run live yet. {cause?.path && <code>{cause.path}</code>} {cause?.message}
        </p>
        {plan.valid && (
          <div>
            <Button size="sm" onClick={onSimulate}>
              {children}
            </Button>
          </div>
        )}
      </div>
    </Notice>
  );
}
