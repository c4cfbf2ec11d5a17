import type { Schemas } from "@/api/client";
import { Badge, Dialog, Field, Input } from "@/ui";

/** Where an agent or workflow stands: its current version, and whether its draft has moved on. */
export function VersionBadges({ of }: { of: Pick<Schemas["Agent"], "version" | "changed" | "removed"> }) {
  return (
    <span className="row">
      {of.version !== null && <Badge>v{of.version}</Badge>}
      {of.removed ? (
        <Badge tone="warning">Removed</Badge>
      ) : (
        (of.changed || of.version === null) && <Badge tone="warning">Draft</Badge>
      )}
    </span>
  );
}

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
