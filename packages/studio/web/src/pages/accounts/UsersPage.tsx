import { KeyRound, ShieldCheck, Trash2, UserPlus, Users } from "lucide-react";
import { useState } from "react";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAction, usePages } from "@/api/queries";
import { textIn } from "@/lib/form";
import { useSession } from "@/lib/session";
import { Badge, Button, Checkbox, confirm, Dialog, EmptyState, Field, Input, Menu, Page, PagedTable, Time } from "@/ui";
import { PasswordDialog, SHORTEST_PASSWORD } from "./PasswordDialog";

export default function UsersPage() {
  const [adding, setAdding] = useState(false);
  const pages = usePages(["users"], (cursor, signal) =>
    unwrap(api.GET("/api/users", { params: { query: { cursor } }, signal })),
  );
  const add = pages.data && (
    <Button variant="primary" icon={UserPlus} onClick={() => setAdding(true)}>
      New user
    </Button>
  );
  return (
    <Page
      title="Users"
      layout="fill"
      actions={add}
      description={
        pages.items.length > 0 &&
        "Admins can open every project. Everyone else sees the projects that they are a member of."
      }
    >
      <PagedTable
        label="Users"
        pages={pages}
        rowKey={(user) => user.id}
        columns={[
          {
            header: "Name",
            cell: (user) => (
              <>
                <strong>{user.name}</strong> {user.admin && <Badge tone="accent">Admin</Badge>}
              </>
            ),
          },
          { header: "Email", cell: (user) => user.email },
          { header: "Signs in with", width: 150, cell: (user) => (user.has_password ? "Password" : "Single sign-on") },
          { header: "Created", width: 130, cell: (user) => <Time value={user.created} /> },
          { header: "Actions", hideHeader: true, width: 56, cell: (user) => <UserMenu user={user} /> },
        ]}
        empty={
          <EmptyState icon={Users} title="No accounts yet" actions={add}>
            Working alone, you need none. To share this server, give each person an account and add them to a project.
          </EmptyState>
        }
      />
      {adding && <NewUser onClose={() => setAdding(false)} />}
    </Page>
  );
}

function UserMenu({ user }: { user: Schemas["User"] }) {
  const isMe = useSession().data?.user?.id === user.id;
  const [resetting, setResetting] = useState(false);
  const params = { path: { user_id: user.id } };
  const toggleAdmin = useAction(() =>
    unwrap(api.PATCH("/api/users/{user_id}", { params, body: { admin: !user.admin } })),
  );
  const remove = useAction(() => unwrap(api.DELETE("/api/users/{user_id}", { params })), { done: "User deleted" });
  const message = "They lose every project, and the keys that they made stop working.";
  return (
    <>
      <Menu
        label={`Actions for ${user.name}`}
        items={[
          { label: "Set password", icon: KeyRound, onSelect: () => setResetting(true) },
          !isMe && {
            label: user.admin ? "Remove admin rights" : "Make admin",
            icon: ShieldCheck,
            onSelect: () => toggleAdmin.mutate(),
          },
          !isMe && {
            label: "Delete",
            icon: Trash2,
            danger: true,
            divided: true,
            onSelect: async () =>
              (await confirm({ title: `Delete ${user.name}?`, message, action: "Delete", danger: true })) &&
              remove.mutate(),
          },
        ]}
      />
      {resetting && <PasswordDialog userId={user.id} own={isMe} onClose={() => setResetting(false)} />}
    </>
  );
}

function NewUser({ onClose }: { onClose: () => void }) {
  const hasOidc = useSession().data?.methods.includes("oidc");
  const create = useAction(
    (form: FormData) =>
      unwrap(
        api.POST("/api/users", {
          body: {
            email: textIn(form, "email") ?? "",
            name: textIn(form, "name"),
            password: textIn(form, "password"),
            admin: form.has("admin"),
          },
        }),
      ),
    { inline: true, onSuccess: onClose },
  );
  return (
    <Dialog
      title="New user"
      onClose={onClose}
      error={create.error}
      submit={{ label: "Create", busy: create.isPending, onSubmit: create.mutate }}
    >
      <Field label="Email">
        <Input name="email" type="email" required />
      </Field>
      <Field label="Name">
        <Input name="name" maxLength={100} />
      </Field>
      <Field
        label="Password"
        hint={`At least ${SHORTEST_PASSWORD} characters.${hasOidc ? " Leave it empty for single sign-on." : ""}`}
      >
        <Input
          name="password"
          type="password"
          autoComplete="new-password"
          minLength={SHORTEST_PASSWORD}
          required={!hasOidc}
        />
      </Field>
      <Checkbox name="admin" label="Admin: manages users, keys and every project" />
    </Dialog>
  );
}
