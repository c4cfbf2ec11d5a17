import { Field, Input } from "@/ui";

export function NameInput({ defaultValue }: { defaultValue?: string }) {
  return (
    <Field label="Name" hint="Letters, digits, _ and -. Programs run it by this name.">
      <Input
        name="name"
        required
        maxLength={64}
        pattern="[A-Za-z_][A-Za-z0-9_\-]*"
        placeholder="support_desk"
        defaultValue={defaultValue}
      />
    </Field>
  );
}
