import { api, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { textIn } from "@/lib/form";
import { Dialog, Field, Input } from "@/ui";

export const SHORTEST_PASSWORD = 12;

export function PasswordDialog({ userId, own, onClose }: { userId: string; own: boolean; onClose: () => void }) {
  const change = useAction(
    (form: FormData) =>
      unwrap(
        api.PATCH("/api/users/{user_id}", {
          params: { path: { user_id: userId } },
          body: { password: textIn(form, "password"), current_password: textIn(form, "current") },
        }),
      ),
    { inline: true, done: "Password changed", onSuccess: onClose, refresh: [[own ? "session" : "users"]] },
  );
  return (
    <Dialog
      title={own ? "Change your password" : "Set a password"}
      description={`This signs ${own ? "you" : "them"} out everywhere.`}
      onClose={onClose}
      error={change.error}
      submit={{ label: "Save", busy: change.isPending, onSubmit: change.mutate }}
    >
      {own && (
        <Field label="Current password">
          <Input name="current" type="password" autoComplete="current-password" required />
        </Field>
      )}
      <Field label="New password" hint={`At least ${SHORTEST_PASSWORD} characters.`}>
        <Input name="password" type="password" autoComplete="new-password" minLength={SHORTEST_PASSWORD} required />
      </Field>
    </Dialog>
  );
}
