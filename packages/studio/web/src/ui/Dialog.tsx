import { X } from "lucide-react";
import { type ReactNode, useId, useLayoutEffect, useRef } from "react";
import { classes } from "@/lib/classes";
import { Button, IconButton } from "./Button";
import { ErrorNotice } from "./states";

/** Opens a <dialog> for as long as it is rendered. The browser traps the focus, and gives it back. */
export function useModal() {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    return () => dialog?.close();
  }, []);
  return ref;
}

interface DialogProps {
  title: string;
  description?: ReactNode;
  onClose: () => void;
  wide?: boolean;
  /** Makes it a form, with Cancel and a submit button. */
  submit?: { label: string; onSubmit: (form: FormData) => void; busy?: boolean; disabled?: boolean; danger?: boolean };
  error?: Error | null;
  /** Further buttons. */
  footer?: ReactNode;
  children?: ReactNode;
}

/** Open while it is rendered: `{editing && <Dialog …/>}`. */
export function Dialog({ title, description, onClose, wide, submit, error, footer, children }: DialogProps) {
  const id = useId();
  const content = (
    <>
      <div className="dialog-body stack">
        {description && <div className="muted">{description}</div>}
        {children}
        <ErrorNotice error={error} />
      </div>
      {(submit || footer) && (
        <div className="dialog-foot row wrap">
          {footer}
          {submit && <Button onClick={onClose}>Cancel</Button>}
          {submit && (
            <Button
              type="submit"
              variant={submit.danger ? "danger" : "primary"}
              busy={submit.busy}
              disabled={submit.disabled}
            >
              {submit.label}
            </Button>
          )}
        </div>
      )}
    </>
  );
  return (
    <dialog
      ref={useModal()}
      className={classes("dialog", wide && "wide")}
      aria-labelledby={id}
      // Dismissing a file picker inside it also sends a `cancel`.
      onCancel={(event) => event.target === event.currentTarget && onClose()}
    >
      <h2 id={id} className="dialog-head">
        {title}
      </h2>
      {submit ? (
        <form
          onSubmit={(event) => {
            event.preventDefault();
            event.stopPropagation();
            submit.onSubmit(new FormData(event.currentTarget));
          }}
        >
          {content}
        </form>
      ) : (
        content
      )}
      <IconButton className="dialog-close" icon={X} label="Close" onClick={onClose} />
    </dialog>
  );
}
