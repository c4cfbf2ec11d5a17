import { api, unwrap } from "@/api/client";
import { useWorkflowVersions } from "@/api/lists";
import { useAction } from "@/api/queries";
import { textIn } from "@/lib/form";
import { Dialog, Field, Input, Select } from "@/ui";
import type { Optimization } from "./looks";

export function AttachDialog({ work, onClose }: { work: Optimization; onClose: () => void }) {
  const baseline = work.pins.workflow;
  const versions = useWorkflowVersions(baseline.id).data?.filter(({ number }) => number !== baseline.version);
  const attach = useAction(
    (form: FormData) => {
      const version = Number(form.get("version")) || undefined;
      const body = { name: textIn(form, "name"), version, draft: !version };
      return unwrap(
        api.POST("/api/optimizations/{optimization_id}/candidates", {
          params: { path: { optimization_id: work.id } },
          body,
        }),
      );
    },
    { inline: true, done: "Attached. It is raced once the optimization starts or goes on.", onSuccess: onClose },
  );
  return (
    <Dialog
      title="Attach your own version"
      description={`A version of ${baseline.name} that you built is raced against the leader, like any other candidate.`}
      onClose={onClose}
      error={attach.error}
      submit={{ label: "Attach", onSubmit: attach.mutate, busy: attach.isPending }}
    >
      <Field label="Version">
        <Select name="version">
          <option value="draft">Draft, as it is now</option>
          {versions?.map(({ number, note }) => (
            <option key={number} value={number}>
              v{number}
              {note && `: ${note.slice(0, 50)}`}
            </option>
          ))}
        </Select>
      </Field>
      <Field label="Name">
        <Input name="name" maxLength={100} placeholder="Optional, such as what you changed" />
      </Field>
    </Dialog>
  );
}
