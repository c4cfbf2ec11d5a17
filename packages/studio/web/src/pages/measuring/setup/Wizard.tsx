import { ArrowLeft, Play } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { Button, Card, ErrorNotice, Notice } from "@/ui";
import styles from "../measuring.module.css";

export interface Step {
  label: string;
  /** What it asks. */
  title: string;
  content: ReactNode;
  /** Keeps the user on this step, and is shown once they try to leave it. */
  problem?: string;
}

interface Props {
  steps: Step[];
  /** The index of the step that is shown. */
  at: number;
  onMove: (at: number) => void;
  finish: { label: string; onSubmit: () => void; busy: boolean; disabled: boolean; error: Error | null };
  /** Another way to finish. */
  alternative?: ReactNode;
}

export function Wizard({ steps, at, onMove, finish, alternative }: Props) {
  const step = steps[at] as Step;
  const isLast = at === steps.length - 1;
  const [tried, setTried] = useState<number>();
  const heading = useRef<HTMLHeadingElement>(null);
  // biome-ignore lint/correctness/useExhaustiveDependencies: each step begins at its heading
  useEffect(() => heading.current?.focus(), [at]);

  function advance() {
    setTried(step.problem ? at : undefined);
    if (isLast) finish.onSubmit();
    else if (!step.problem) onMove(at + 1);
  }
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        advance();
      }}
    >
      <ol className={styles.steps} aria-label="Steps">
        {steps.map(({ label }, index) => (
          <li key={label}>
            <button
              type="button"
              disabled={index > at}
              aria-current={index === at ? "step" : undefined}
              onClick={() => onMove(index)}
            >
              {index + 1}. {label}
            </button>
          </li>
        ))}
      </ol>
      <Card key={at}>
        <h2 ref={heading} className={styles.heading} tabIndex={-1}>
          {step.title}
        </h2>
        {step.content}
        {tried === at && step.problem && <Notice tone="danger">{step.problem}</Notice>}
        {isLast && <ErrorNotice error={finish.error} />}
      </Card>
      <div className="row">
        {at > 0 && (
          <Button icon={ArrowLeft} onClick={() => onMove(at - 1)}>
            Back
          </Button>
        )}
        <div className="row push">
          {isLast && alternative}
          <Button
            type="submit"
            variant="primary"
            {...(isLast && { icon: Play, busy: finish.busy, disabled: finish.disabled })}
          >
            {isLast ? finish.label : "Next"}
          </Button>
        </div>
      </div>
    </form>
  );
}
