import { useQuery } from "@tanstack/react-query";
import { Check, Columns2, X } from "lucide-react";
import { useState } from "react";
import { api, type Schemas, unwrap } from "@/api/client";
import { useAction } from "@/api/queries";
import { formatDollars, formatPercent, plural, sentenceCase } from "@/lib/format";
import { useProject } from "@/lib/project";
import { Button, Dialog, Facts, Field, Input, LinkButton, Loaded } from "@/ui";
import { TextDiff } from "@/ui/TextDiff";
import styles from "../measuring.module.css";
import { comparePage } from "../work/work";
import { BASELINE, type Candidate, Fate, type Optimization } from "./looks";

interface Props {
  work: Optimization;
  candidate: Candidate;
}

/** What the candidate's blueprint has that the baseline's has not. */
export function CandidateDiff({ work, candidate }: Props) {
  const path = { optimization_id: work.id, candidate_id: candidate.id };
  const detail = useQuery({
    queryKey: ["optimization", work.id, "candidate", candidate.id],
    queryFn: () =>
      unwrap(api.GET("/api/optimizations/{optimization_id}/candidates/{candidate_id}", { params: { path } })),
  });
  return (
    <Loaded query={detail}>
      {({ yaml, baseline_yaml }) =>
        yaml === null ? (
          <p className="muted">Its changes do not apply to the blueprint.</p>
        ) : (
          <TextDiff before={baseline_yaml} after={yaml} labels={["Baseline", `Candidate ${candidate.id}`]} />
        )
      }
    </Loaded>
  );
}

export function CandidateDialog({ work, candidate, onClose }: Props & { onClose: () => void }) {
  const project = useProject();
  const [note, setNote] = useState("");
  const params = { path: { optimization_id: work.id } };
  const decide = useAction(
    (decision: Schemas["NewReview"]["decision"]) =>
      unwrap(
        api.POST("/api/optimizations/{optimization_id}/review", {
          params,
          body: { candidate: candidate.id, decision, note },
        }),
      ),
    { inline: true, onSuccess: onClose },
  );
  const { id, metrics, review, parent } = candidate;
  const isBaseline = id === BASELINE;
  const baseline = work.candidates.find((each) => each.id === BASELINE);
  const canReview = project.canRun && work.parked === id && work.status === "waiting";
  const compare = !isBaseline && metrics && baseline && (
    <LinkButton icon={Columns2} to={project.path(comparePage(baseline.evaluation, candidate.evaluation))}>
      Compare with the baseline
    </LinkButton>
  );
  return (
    <Dialog
      wide
      title={isBaseline ? "The baseline" : `Candidate ${id}`}
      onClose={onClose}
      error={decide.error}
      footer={
        canReview ? (
          <>
            {compare}
            <Button
              className="push"
              variant="danger"
              icon={X}
              disabled={decide.isPending}
              onClick={() => decide.mutate("reject")}
            >
              Reject
            </Button>
            <Button variant="primary" icon={Check} disabled={decide.isPending} onClick={() => decide.mutate("approve")}>
              Approve
            </Button>
          </>
        ) : (
          compare
        )
      }
    >
      <Facts
        facts={{
          Fate: (
            <>
              <Fate candidate={candidate} /> {sentenceCase(candidate.decision)}
            </>
          ),
          Review:
            review &&
            `${review.approved ? "Approved" : "Rejected"} by ${review.by}${review.note && `: ${review.note}`}`,
          Origin:
            !isBaseline && `${sentenceCase(candidate.strategy)}, from ${parent === BASELINE ? "the baseline" : parent}`,
          Score:
            metrics &&
            `${formatPercent(metrics.score)} on ${plural(metrics.passed + metrics.failed, "validation run")}`,
          "Cost per case": metrics && formatDollars(metrics.cost),
          Changes: candidate.mutations.length > 0 && (
            <ul className={styles.list}>
              {candidate.mutations.map((mutation) => (
                <li key={JSON.stringify(mutation)}>{sentenceCase(mutation.summary)}</li>
              ))}
            </ul>
          ),
        }}
      />
      {!isBaseline && (
        <div>
          <CandidateDiff work={work} candidate={candidate} />
        </div>
      )}
      {canReview && (
        <Field label="Note" hint="Approving lets it take the lead. It changes no workflow.">
          <Input
            maxLength={2000}
            placeholder="Optional"
            value={note}
            onChange={({ target }) => setNote(target.value)}
          />
        </Field>
      )}
    </Dialog>
  );
}
