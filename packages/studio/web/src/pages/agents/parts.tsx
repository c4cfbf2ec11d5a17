import { Dialog, Field, Input } from "@/ui";

interface NameDialogProps {
  title: string;
  action: string;
  initial?: string;
  save: { mutate: (name: string) => void; isPending: boolean; error: Error | null };
  onClose: () => void;
}

export function NameDialog({ title, action, initial, save, onClose }: NameDialogProps) {
  return (
    <Dialog
      title={title}
      onClose={onClose}
      error={save.error}
      submit={{ label: action, busy: save.isPending, onSubmit: (form) => save.mutate(String(form.get("name"))) }}
    >
      <Field label="Name" hint="Workflows call it by this name. Letters, digits, dashes and underscores.">
        <Input name="name" defaultValue={initial} required maxLength={64} pattern="[A-Za-z_][\w\-]*" />
      </Field>
    </Dialog>
  );
}
