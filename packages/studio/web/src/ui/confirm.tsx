import type { ReactNode } from "react";
import { Dialog } from "./Dialog";
import { createStore } from "./store";

interface Question {
  title: string;
  message?: ReactNode;
  /** The verb on the button, such as "Delete". */
  action: string;
  danger?: boolean;
}

const asked = createStore<(Question & { resolve: (agreed: boolean) => void }) | null>(null);

export function confirm(question: Question): Promise<boolean> {
  asked.get()?.resolve(false);
  return new Promise((resolve) => asked.set({ ...question, resolve }));
}

export function Confirmations() {
  const question = asked.useValue();
  if (!question) return null;
  const answer = (agreed: boolean) => {
    asked.set(null);
    question.resolve(agreed);
  };
  return (
    <Dialog
      title={question.title}
      description={question.message}
      onClose={() => answer(false)}
      submit={{ label: question.action, danger: question.danger, onSubmit: () => answer(true) }}
    />
  );
}
