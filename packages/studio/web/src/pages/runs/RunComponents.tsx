import { lazy, memo, Suspense } from "react";
import type { Schemas } from "@/api/client";
import type { Shown } from "@/generative/components";
import { componentOf } from "../inbox/QuestionCard";

const Components = lazy(async () => ({ default: (await import("@/generative/ComponentView")).Components }));

interface RunComponentsProps {
  shown: Shown;
  pending: Schemas["RunQuestion"][];
  onAction?: (action: string) => void;
}

/** A run's generative UI, apart from what its question cards show. */
export const RunComponents = memo(function RunComponents({ shown, pending, onAction }: RunComponentsProps) {
  const asking = pending.map((question) => componentOf(question)?.component_id);
  const others = new Map([...shown].filter(([id]) => !asking.includes(id)));
  return (
    others.size > 0 && (
      <Suspense>
        <Components shown={others} onAction={onAction} />
      </Suspense>
    )
  );
});
