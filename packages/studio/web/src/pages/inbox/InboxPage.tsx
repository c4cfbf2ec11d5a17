import { Inbox } from "lucide-react";
import { Link } from "react-router";
import { api, unwrap } from "@/api/client";
import { queryClient, usePages } from "@/api/queries";
import { useProject } from "@/lib/project";
import { Button, EmptyState, ErrorState, LinkButton, Loading, Page } from "@/ui";
import { useRunChanges } from "../runs/events";
import { Connection } from "../runs/RunBadges";
import { runPage } from "../runs/run";
import styles from "./inbox.module.css";
import { QuestionCard } from "./QuestionCard";

export default function InboxPage() {
  const project = useProject();
  const pages = usePages(["questions", "inbox", project.id], (cursor, signal) =>
    unwrap(api.GET("/api/questions", { params: { query: { project: project.id, cursor, limit: 25 } }, signal })),
  );
  const connected = useRunChanges(project.id, () => queryClient.invalidateQueries({ queryKey: ["questions"] }));
  return (
    <Page title="Inbox" meta={<Connection connected={connected} />}>
      {pages.isPending && <Loading />}
      {pages.data && pages.items.length === 0 && (
        <EmptyState
          icon={Inbox}
          title="Nothing is waiting for you"
          actions={
            <>
              <LinkButton to={project.path("runs")}>See the runs</LinkButton>
              <LinkButton to="/docs/resuming#approvals">How approvals work</LinkButton>
            </>
          }
        >
          When a run needs an approval, a review or an answer, it pauses and its question appears here. It can wait for
          days.
        </EmptyState>
      )}
      <div className={`${styles.list} stack`}>
        {pages.items.length > 0 && (
          <p className="muted">The oldest first. A run goes on as soon as its question is answered.</p>
        )}
        {pages.items.map((question) => (
          <QuestionCard
            key={`${question.run_id} ${question.id}`}
            question={question}
            origin={<Link to={project.path(runPage(question.run_id))}>Open run</Link>}
          />
        ))}
        {pages.hasNextPage && (
          <Button busy={pages.isFetchingNextPage} onClick={() => pages.fetchNextPage()}>
            Show more
          </Button>
        )}
      </div>
      {pages.error && <ErrorState error={pages.error} retry={pages.refetch} />}
    </Page>
  );
}
