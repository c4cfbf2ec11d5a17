import { FlaskConical, MessagesSquare, Plus, Workflow, Zap } from "lucide-react";
import { api, type Schemas, unwrap } from "@/api/client";
import { useWorkflows } from "@/api/lists";
import { usePages } from "@/api/queries";
import { useProject } from "@/lib/project";
import { useFilters } from "@/lib/useFilters";
import { Button, EmptyState, LinkButton, Loaded, Page, Select, Time } from "@/ui";
import { Chat } from "./Chat";
import styles from "./simulate.module.css";

const DEFAULTS = { workflow: "", mode: "mock", thread: "", version: "" };

export default function SimulatePage() {
  const project = useProject();
  const workflows = useWorkflows(project.id);
  const [filters, change] = useFilters(DEFAULTS);
  const choices = workflows.data?.filter((each) => !each.removed) ?? [];
  const workflow = filters.workflow
    ? workflows.data?.find((each) => [each.id, each.name].includes(filters.workflow))
    : choices[0];
  const mock = filters.mode !== "live";
  const draft = workflow?.version === null || filters.version === "draft";
  // A conversation keeps its workflow and its mode, so a change to either begins a new one.
  const begin = (changes: Partial<typeof DEFAULTS>) => change({ ...changes, thread: "" }, { push: true });

  const controls = choices.length > 0 && (
    <div className="toolbar">
      <Select
        aria-label="Workflow"
        value={workflow?.id ?? ""}
        onChange={(event) => begin({ workflow: event.target.value, version: "" })}
      >
        {!workflow && <option value="">Choose a workflow</option>}
        {choices.map(({ id, name }) => (
          <option key={id} value={id}>
            {name}
          </option>
        ))}
      </Select>
      {workflow && (workflow.changed || draft) && (
        <Select
          aria-label="Version"
          value={draft ? "draft" : ""}
          onChange={(event) => change({ version: event.target.value })}
        >
          {workflow.version !== null && <option value="">Version {workflow.version}</option>}
          <option value="draft">Draft</option>
        </Select>
      )}
      <fieldset className={styles.modes} aria-label="Mode">
        <Button icon={FlaskConical} aria-pressed={mock} onClick={() => mock || begin({ mode: "mock" })}>
          Mock
        </Button>
        <Button icon={Zap} aria-pressed={!mock} onClick={() => mock && begin({ mode: "live" })}>
          Live
        </Button>
      </fieldset>
      <Button icon={Plus} disabled={!filters.thread} onClick={() => begin({})}>
        New chat
      </Button>
    </div>
  );

  return (
    <Page title="Simulate" layout="flush" actions={controls}>
      <Loaded query={workflows}>
        {() =>
          workflow ? (
            <div className={styles.columns}>
              <Chat
                key={`${workflow.id} ${mock}`}
                {...{ workflow, mock, draft }}
                thread={filters.thread}
                onMock={() => begin({ mode: "mock" })}
                onThread={(thread) => change({ thread, workflow: workflow.id })}
              />
              <Threads
                workflow={workflow.id}
                isCurrent={(each) => each.name === filters.thread && each.simulated === mock}
                onOpen={(each) =>
                  change(
                    { workflow: workflow.id, thread: each.name, mode: each.simulated ? "mock" : "live" },
                    { push: true },
                  )
                }
              />
            </div>
          ) : (
            <EmptyState
              icon={MessagesSquare}
              title={choices.length ? "This project has no such workflow" : "No workflow to talk to yet"}
              actions={
                <LinkButton variant="primary" icon={Workflow} to={project.path("workflows")}>
                  {choices.length ? "See the workflows" : "Build a workflow"}
                </LinkButton>
              }
            >
              Here you chat with a workflow: first with stand-ins, which cost nothing, and then with its real models and
              tools.
            </EmptyState>
          )
        }
      </Loaded>
    </Page>
  );
}

interface ThreadsProps {
  workflow: string;
  isCurrent: (thread: Schemas["Thread"]) => boolean;
  onOpen: (thread: Schemas["Thread"]) => void;
}

function Threads({ workflow, isCurrent, onOpen }: ThreadsProps) {
  const project = useProject().id;
  const pages = usePages(["threads", project, workflow], (cursor, signal) =>
    unwrap(api.GET("/api/threads", { params: { query: { project, workflow, cursor, limit: 30 } }, signal })),
  );
  const threads = pages.isPlaceholderData ? [] : pages.items;
  // It is there even when empty, so that the first message does not push the chat aside.
  return (
    <nav className={styles.threads} aria-label="Chats">
      <h2 className="muted">Chats</h2>
      {threads.length === 0 && !pages.isPending && !pages.isPlaceholderData && <p className="muted small">None yet.</p>}
      {threads.map((thread) => (
        <button
          key={`${thread.simulated} ${thread.name}`}
          type="button"
          aria-current={isCurrent(thread)}
          onClick={() => onOpen(thread)}
        >
          <span className="truncate">{thread.title || thread.name}</span>
          <span className="muted small">
            {thread.simulated ? "Mock" : "Live"} · <Time value={thread.updated} />
          </span>
        </button>
      ))}
      {threads.length > 0 && pages.hasNextPage && (
        <Button size="sm" variant="ghost" busy={pages.isFetchingNextPage} onClick={() => pages.fetchNextPage()}>
          Show more
        </Button>
      )}
    </nav>
  );
}
