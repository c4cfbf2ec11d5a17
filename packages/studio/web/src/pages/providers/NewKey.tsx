import { useState } from "react";
import { api, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { numberIn, textIn } from "@/lib/form";
import { useProject } from "@/lib/project";
import { Button, Code, Dialog, Field, Input, Notice, Select } from "@/ui";
import { type Role, RoleSelect } from "../accounts/roles";

export function NewKey({ isAdmin, onClose }: { isAdmin: boolean; onClose: () => void }) {
  const project = useProject();
  const [scope, setScope] = useState("project");
  const create = useAction(
    (form: FormData) =>
      unwrap(
        api.POST("/api/keys", {
          body: {
            name: textIn(form, "name") ?? "",
            project: scope === "project" ? project.id : undefined,
            role: textIn(form, "role") as Role | undefined,
            admin: scope === "admin",
            models: textIn(form, "models")?.match(/[^\s,]+/g),
            daily_usd: numberIn(form, "daily_usd"),
            daily_tokens: numberIn(form, "daily_tokens"),
            requests_per_minute: numberIn(form, "requests_per_minute"),
          },
        }),
      ),
    { inline: true },
  );

  if (create.data) {
    return (
      <Dialog
        key="secret"
        title="Copy your key"
        onClose={onClose}
        footer={
          <Button variant="primary" onClick={onClose}>
            Done
          </Button>
        }
      >
        <Notice tone="warning">It is shown only this once.</Notice>
        <Code text={create.data.secret} />
        <p className="muted">
          Send it as <code>Authorization: Bearer KEY</code>. The API is at <code>{location.origin}/api</code>, and the
          gateway at <code>{location.origin}/v1</code>.
        </p>
      </Dialog>
    );
  }
  return (
    <Dialog
      title="New key"
      onClose={onClose}
      error={create.error}
      submit={{ label: "Create key", busy: create.isPending, onSubmit: create.mutate }}
    >
      <Field label="Name" hint="Letters, digits, dots, dashes and underscores.">
        <Input name="name" required maxLength={60} pattern="\w[\w.\-]*" />
      </Field>
      {isAdmin && (
        <Field label="Access">
          <Select value={scope} onChange={(event) => setScope(event.target.value)}>
            <option value="project">This project</option>
            <option value="gateway">Only the gateway's models</option>
            <option value="admin">Everything (admin)</option>
          </Select>
        </Field>
      )}
      {scope === "project" && (
        <Field label="Role">
          <RoleSelect name="role" defaultValue="editor" />
        </Field>
      )}
      {isAdmin && (
        <Field label="Gateway models" hint="Names or patterns with *, separated by commas.">
          <Input name="models" placeholder={scope === "project" ? "None" : "All"} />
        </Field>
      )}
      <div className="row">
        <Field label="Dollars a day">
          <Input name="daily_usd" type="number" min={0} step="any" placeholder="No limit" />
        </Field>
        <Field label="Tokens a day">
          <Input name="daily_tokens" type="number" min={0} placeholder="No limit" />
        </Field>
        <Field label="Calls a minute">
          <Input name="requests_per_minute" type="number" min={1} placeholder="No limit" />
        </Field>
      </div>
    </Dialog>
  );
}
