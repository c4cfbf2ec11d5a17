import { GitCompareArrows, Rocket } from "lucide-react";
import { useState } from "react";
import type { Schemas } from "@/api/client";
import { useAction } from "@/api/queries";
import { textIn } from "@/lib/form";
import { useProject } from "@/lib/project";
import { Button, Card, Checkbox, Dialog, Facts, Field, LinkButton, Notice, StatusBadge, Textarea, Time } from "@/ui";
import type { Work } from "./work";

interface Props {
  work: Work & { gate: Schemas["PromotionGate"]; promotion: Schemas["Promotion"] | null };
  /** The name of what would be promoted. */
  subject: string;
  cautions?: string[];
  promote: (body: Schemas["NewPromotion"]) => Promise<unknown>;
}

export function PromotionCard({ work, subject, cautions = [], promote }: Props) {
  const project = useProject();
  const [asking, setAsking] = useState(false);
  const action = useAction((form: FormData) => promote({ note: textIn(form, "note"), force: form.has("force") }), {
    inline: true,
    onSuccess: () => setAsking(false),
  });
  const { gate, promotion, pins } = work;
  if (promotion) {
    const { workflow_id, from_version: from, to_version: to } = promotion;
    const diff = from && to && (
      <LinkButton
        size="sm"
        icon={GitCompareArrows}
        to={project.path(`diff?workflow=${workflow_id}&from=${from}&to=${to}`)}
      >
        See what changed
      </LinkButton>
    );
    return (
      <Card title="Promotion" actions={diff}>
        <div>
          <StatusBadge status="promoted" label={`Promoted to version ${to}`} />
        </div>
        <Facts
          facts={{
            When: (
              <>
                <Time value={promotion.time} /> by {promotion.by}
              </>
            ),
            Note: promotion.note,
            Evidence: promotion.forced && "Forced: the held-out cases did not confirm it.",
          }}
        />
      </Card>
    );
  }
  const effect = `${subject} becomes the next and current version of ${pins.workflow.name}. Earlier versions stay in its history.`;
  const warnings = cautions.map((text) => (
    <Notice key={text} tone="warning">
      {text}
    </Notice>
  ));
  const button = project.canEdit && (gate.allowed || gate.forceable) && (
    <Button size="sm" variant={gate.allowed ? "primary" : "default"} icon={Rocket} onClick={() => setAsking(true)}>
      {gate.allowed ? "Promote" : "Promote anyway"}
    </Button>
  );
  return (
    <Card title="Promotion" actions={button}>
      <div>
        <StatusBadge
          status={gate.allowed ? "passed" : gate.forceable ? "warning" : "stopped"}
          label={gate.allowed ? "Ready to promote" : gate.forceable ? "Not confirmed" : "Cannot be promoted"}
        />
      </div>
      <p>
        {gate.allowed ? `It beat the baseline and meets the constraints. If you promote it, ${effect}` : gate.reason}
      </p>
      {warnings}
      {asking && (
        <Dialog
          title={`Promote ${subject}`}
          description={effect}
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
