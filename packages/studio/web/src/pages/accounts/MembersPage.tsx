import { UserMinus, UserPlus, Users } from "lucide-react";
import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAction, usePages } from "@/api/queries";
import { textIn } from "@/lib/form";
import { sentenceCase } from "@/lib/format";
import { useProject } from "@/lib/project";
import { useSession } from "@/lib/session";
import {
  Badge,
  Button,
  confirm,
  Dialog,
  EmptyState,
  Field,
  IconButton,
  Input,
  LinkButton,
  Page,
  PagedTable,
  Time,
} from "@/ui";
import { ROLES_EXPLAINED, type Role, RoleSelect } from "./roles";

type Member = Schemas["Member"];

export default function MembersPage() {
  const project = useProject();
  const me = useSession().data?.user;
  const [adding, setAdding] = useState(false);
  const pages = usePages(["members", project.id], (cursor, signal) =>
    unwrap(
      api.GET("/api/projects/{project_id}/members", {
        params: { path: { project_id: project.id }, query: { cursor } },
        signal,
      }),
    ),
  );
  const add = project.isOwner && (
    <Button variant="primary" icon={UserPlus} onClick={() => setAdding(true)}>
      Add member
    </Button>
  );
  return (
    <Page
      title="Members"
      layout="fill"
      description={pages.items.length > 0 && ROLES_EXPLAINED}
      actions={
        <>
          {me?.admin && <LinkButton to="/users">Manage users</LinkButton>}
          {add}
        </>
      }
    >
      <PagedTable
        label="Members"
        pages={pages}
        rowKey={(member) => member.user_id}
        columns={[
          {
            header: "Name",
            cell: (member) => (
              <>
                <strong>{member.name}</strong> {member.user_id === me?.id && <Badge>You</Badge>}
              </>
            ),
          },
          { header: "Email", cell: (member) => member.email },
          { header: "Role", width: 140, cell: (member) => <MemberRole member={member} /> },
          { header: "Added", width: 130, cell: (member) => <Time value={member.created} /> },
          {
            header: "Actions",
            hideHeader: true,
            width: 56,
            cell: (member) => <Remove member={member} isMe={member.user_id === me?.id} />,
          },
        ]}
        empty={
          <EmptyState icon={Users} title="No members yet" actions={add}>
            Only admins and this project's keys can open it. Add the people who work on it with you.
          </EmptyState>
        }
      />
      {adding && <AddMember isAdmin={me?.admin} onClose={() => setAdding(false)} />}
    </Page>
  );
}

function MemberRole({ member }: { member: Member }) {
  const project = useProject();
  const params = { path: { project_id: project.id, user_id: member.user_id } };
  const change = useAction(
    (role: Role) => unwrap(api.PATCH("/api/projects/{project_id}/members/{user_id}", { params, body: { role } })),
    { done: "Role changed" },
  );
  if (!project.isOwner) return sentenceCase(member.role);
  return (
    <RoleSelect
      aria-label={`Role of ${member.name}`}
      value={change.isPending ? change.variables : member.role}
      onChange={(event) => change.mutate(event.target.value as Role)}
    />
  );
}

function Remove({ member, isMe }: { member: Member; isMe: boolean }) {
  const project = useProject();
  const navigate = useNavigate();
  const params = { path: { project_id: project.id, user_id: member.user_id } };
  const remove = useAction(() => unwrap(api.DELETE("/api/projects/{project_id}/members/{user_id}", { params })), {
    onSuccess: () => isMe && navigate("/projects"),
    refresh: [[isMe ? "projects" : "members"]],
  });
  if (!project.isOwner && !isMe) return null;
  const [action, label] = isMe ? ["Leave", `Leave ${project.name}`] : ["Remove", `Remove ${member.name}`];
  const message = `The keys that ${isMe ? "you" : "they"} made for this project stop working.`;
  return (
    <IconButton
      icon={UserMinus}
      size="sm"
      label={label}
      onClick={async () => (await confirm({ title: `${label}?`, message, action, danger: true })) && remove.mutate()}
    />
  );
}

function AddMember({ isAdmin, onClose }: { isAdmin?: boolean; onClose: () => void }) {
  const params = { path: { project_id: useProject().id } };
  const add = useAction(
    (form: FormData) =>
      unwrap(
        api.POST("/api/projects/{project_id}/members", {
          params,
          body: { email: textIn(form, "email") ?? "", role: form.get("role") as Role },
        }),
      ),
    { inline: true, onSuccess: onClose },
  );
  return (
    <Dialog
      title="Add a member"
      onClose={onClose}
      error={add.error}
      submit={{ label: "Add", busy: add.isPending, onSubmit: add.mutate }}
    >
      <Field
        label="Email"
        hint={
          <p>
            They need an account, which{" "}
            {isAdmin ? (
              <>
                you can create under <Link to="/users">Users</Link>
              </>
            ) : (
              "an admin can create"
            )}
            .
          </p>
        }
      >
        <Input name="email" type="email" required />
      </Field>
      <Field label="Role" hint={ROLES_EXPLAINED}>
        <RoleSelect name="role" defaultValue="editor" />
      </Field>
    </Dialog>
  );
}
