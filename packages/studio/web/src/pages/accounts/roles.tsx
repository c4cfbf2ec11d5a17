import type { ComponentProps } from "react";
import type { Schemas } from "@/api/client";
import { Select } from "@/ui";

export type Role = Schemas["Member"]["role"];

export const ROLES_EXPLAINED = "Viewers read. Editors also build, run and answer. Owners also manage members and keys.";

export function RoleSelect(props: ComponentProps<typeof Select>) {
  return (
    <Select {...props}>
      <option value="viewer">Viewer</option>
      <option value="editor">Editor</option>
      <option value="owner">Owner</option>
    </Select>
  );
}
