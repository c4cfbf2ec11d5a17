import { CircleAlert, CircleCheck, X } from "lucide-react";
import { useEffect, useRef } from "react";
import { IconButton } from "./Button";
import { createStore } from "./store";

const shown = createStore<{ id: number; message: string; tone: "success" | "danger" }[]>([]);
let lastId = 0;

function dismiss(id: number) {
  shown.set(shown.get().filter((each) => each.id !== id));
}

export function toast(message: string, tone: "success" | "danger" = "success") {
  const id = ++lastId;
  const others = shown.get().filter((each) => each.message !== message);
  shown.set([...others.slice(-2), { id, message, tone }]);
  setTimeout(() => dismiss(id), tone === "danger" ? 12_000 : 4_000);
}

export function Toasts() {
  const toasts = shown.useValue();
  const ref = useRef<HTMLDivElement>(null);
  useEffect(() => {
    // Showing it anew puts it above any open dialog.
    ref.current?.togglePopover(false);
    ref.current?.togglePopover(toasts.length > 0);
  }, [toasts]);
  return (
    <div ref={ref} className="toasts" popover="manual" role="status">
      {toasts.map(({ id, message, tone }) => (
        <div key={id} className="toast row" data-tone={tone}>
          {tone === "danger" ? <CircleAlert /> : <CircleCheck />}
          <span className="grow">{message}</span>
          <IconButton icon={X} label="Dismiss" size="sm" onClick={() => dismiss(id)} />
        </div>
      ))}
    </div>
  );
}
