import { GitCompareArrows, Rocket } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Schemas } from "@/api/client";
import { useAction } from "@/api/queries";
import { textIn } from "@/lib/form";
import { useProject } from "@/lib/project";
import { Button, Card, Checkbox, Dialog, Field, LinkButton, Notice, StatusBadge, Textarea, Time } from "@/ui";
import type { Work } from "./work";

interface Props {
  work: Work & { gate: Schemas["PromotionGate"]; promotion: Schemas["Promotion"] | null };
  /** The name of what would be promoted. */
  subject: string;
  cautions?: string[];
  promote: (body: Schemas["NewPromotion"]) => Promise<unknown>;
}

function Standing({
  status,
  label,
  action,
  children,
}: {
  status: string;
  label: string;
  action: ReactNode;
  children: ReactNode;
}) {
  return (
    <div className="row wrap">
      <StatusBadge status={status} label={label} />
      <p style={{ flex: "1 1 280px" }}>{children}</p>
      {action}
    </div>
  );
}

/** Whether the best candidate may become the current version, and why. */
export function PromotionCard({ work, subject, cautions = [], promote }: Props) {
  const project = useProject();
  const [asking, setAsking] = useState(false);
  const action = useAction((form: FormData) => promote({ note: textIn(form, "note"), force: form.has("force") }), {
    inline: true,
    onSuccess: () => setAsking(false),
  });
  const { gate, promotion, pins } = work;
  if (promotion) {
    const { workflow_id, from_version: from, to_version: to, time, by, note, forced } = promotion;
    const diff = (
      <LinkButton icon={GitCompareArrows} to={project.path(`diff?workflow=${workflow_id}&from=${from}&to=${to}`)}>
        See what changed
      </LinkButton>
    );
    return (
      <Card>
        <Standing status="promoted" label={`Promoted to version ${to}`} action={from && to && diff}>
          By {by}, <Time value={time} />
          {forced && ", though the held-out cases did not confirm it"}. {note && <q>{note}</q>}
        </Standing>
      </Card>
    );
  }
  const effect = `Promoting makes ${subject} the next and current version of ${pins.workflow.name}.`;
  const [status, label, why] = gate.allowed
    ? ["passed", "Ready to promote", `It beat the baseline and meets the constraints. ${effect}`]
    : gate.forceable
      ? [
          "warning",
          "Not confirmed",
          "It led on the validation cases, but the held-out cases did not confirm it. More cases would settle that.",
        ]
      : ["stopped", "Cannot be promoted", gate.reason];
  const warnings = cautions.map((text) => (
    <Notice key={text} tone="warning">
      {text}
    </Notice>
  ));
  const button = project.canEdit && (gate.allowed || gate.forceable) && (
    <Button variant={gate.allowed ? "primary" : "default"} icon={Rocket} onClick={() => setAsking(true)}>
      {gate.allowed ? "Promote" : "Promote anyway"}
    </Button>
  );
  return (
    <Card>
      <Standing status={status} label={label} action={button}>
        {why}
      </Standing>
      {warnings}
      {asking && (
        <Dialog
          title={`Promote ${subject}`}
          description={`${effect} Earlier versions stay in its history.`}
          onClose={() => setAsking(false)}
          error={action.error}
          submit={{ label: "Promote", onSubmit: action.mutate, busy: action.isPending }}
        >
          {warnings}
          <Field label="Note" hint="Kept with the version, beside your name.">
            <Textarea name="note" maxLength={2000} />
          </Field>
          {!gate.allowed && <Checkbox name="force" required label="I accept that the gain may be chance" />}
        </Dialog>
      )}
    </Card>
  );
}
