import { FileUp, Music2, Workflow } from "lucide-react";
import { useState } from "react";
import { useProject } from "@/lib/project";
import { Button, Card, EmptyState, LinkButton } from "@/ui";
import { ExampleButton } from "../projects/actions";
import { ImportDialog } from "../projects/ImportDialog";
import styles from "./OverviewPage.module.css";

export function Welcome() {
  const project = useProject();
  const [importing, setImporting] = useState(false);
  if (!project.canEdit)
    return (
      <EmptyState icon={Music2} title="This project is empty">
        Its workflows and runs will appear here.
      </EmptyState>
    );
  return (
    <div className={styles.welcome}>
      <EmptyState icon={Music2} title="Start with a workflow">
        A workflow says which agents work together, and how. Each of its runs can be paused, resumed, forked and scored.
      </EmptyState>
      <div className={`grid ${styles.ways}`}>
        <Card>
          <h3>Look around first</h3>
          <p className="muted grow">A support desk whose refunds wait for a person, and a classifier with a dataset.</p>
          <ExampleButton variant="primary" />
        </Card>
        <Card>
          <h3>Draw your own</h3>
          <p className="muted grow">Pick a pattern or wire a graph, with its YAML beside the canvas.</p>
          <LinkButton icon={Workflow} to={project.path("workflows")}>
            Build a workflow
          </LinkButton>
        </Card>
        <Card>
          <h3>Bring a blueprint</h3>
          <p className="muted grow">
            Import its YAML, or follow the file as you edit it: <code>stretto dashboard FILE</code>
          </p>
          <Button icon={FileUp} onClick={() => setImporting(true)}>
            Import YAML
          </Button>
        </Card>
      </div>
      {importing && <ImportDialog into={project.id} onClose={() => setImporting(false)} />}
    </div>
  );
}
