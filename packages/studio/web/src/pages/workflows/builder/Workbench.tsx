import { Panel } from "@xyflow/react";
import { PanelLeft } from "lucide-react";
import { type KeyboardEvent, lazy, type ReactNode, Suspense, useMemo, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { ApiError, type Schemas } from "@/api/client";
import { useFilters } from "@/lib/useFilters";
import { useStored } from "@/lib/useStored";
import { IconButton, Loading, Split, Tabs } from "@/ui";
import type { Mark } from "../canvas/BoxNode";
import { Canvas } from "../canvas/Canvas";
import { Inspector } from "../inspector/Inspector";
import { subjectsOf } from "../model/issues";
import { arrange } from "../model/layout";
import { diagramOf } from "../model/shapes";
import { offsetOf } from "../model/source";
import styles from "./builder.module.css";
import { type Builder, BuilderContext } from "./context";
import type { Editor } from "./editor";
import { IssueList, isError } from "./IssueList";
import { Library } from "./Library";
import { offersOf, type Stock } from "./offers";
import { SaveTrouble } from "./SaveState";
import { useEditing } from "./useEditing";

const YamlEditor = lazy(async () => ({ default: (await import("@/ui/YamlEditor")).YamlEditor }));

const TABS = [
  { id: "inspector", label: "Inspector" },
  { id: "yaml", label: "YAML" },
  { id: "history", label: "History" },
] as const;

interface WorkbenchProps {
  editor: Editor;
  workflow: string;
  stock: Stock;
  readOnly: boolean;
  /** Above the canvas. */
  notice?: ReactNode;
  history: ReactNode;
}

/** The library, the canvas, and beside it the inspector or the YAML. */
export function Workbench({ editor, workflow, stock, readOnly, notice, history }: WorkbenchProps) {
  const { yaml, source, positions, problem, error, draft } = editor.useState();
  const { selection: wanted, subject, select, actions } = useEditing(editor, workflow, stock);
  const [{ tab }, setFilters] = useFilters({ tab: "inspector" });
  // The YAML needs more room than the inspector, so each remembers its own.
  const pane = tab === "yaml" ? "builder.yaml" : "builder";
  const isCramped = tab === "yaml" || matchMedia("(width < 800px)").matches;
  const [library, setLibrary] = useStored<"open" | "closed">(`${pane}.library`, isCramped ? "closed" : "open");
  const [reveal, setReveal] = useState<{ offset: number }>();
  const root = useRef<HTMLDivElement>(null);

  const offers = useMemo(() => offersOf(stock, source.data ?? {}, workflow), [stock, source, workflow]);
  const locked = readOnly || Boolean(problem);
  const diagram = useMemo(() => diagramOf(source.data ?? {}, workflow, !readOnly), [source, workflow, readOnly]);
  const layout = useMemo(() => arrange(diagram, positions), [diagram, positions]);
  const selection = useMemo(
    () => wanted.filter((id) => layout.positions.has(id) || diagram.wires.some((wire) => wire.id === id)),
    [wanted, diagram, layout],
  );
  const issues = useMemo((): Schemas["Issue"][] => {
    if (problem) return [{ ...problem, path: "", severity: "error" }];
    return error instanceof ApiError && error.issues.length ? error.issues : draft.issues;
  }, [problem, error, draft]);
  const marks = useMemo(() => {
    const found = new Map<string, Mark>();
    for (const issue of issues.toSorted((a, b) => Number(isError(a)) - Number(isError(b)))) {
      for (const id of subjectsOf(issue, diagram, workflow)) {
        found.set(id, { status: issue.severity ?? "error", note: issue.message });
      }
    }
    return found;
  }, [issues, diagram, workflow]);
  const builder: Builder = { workflow, source, data: source.data ?? {}, diagram, issues, offers, locked, ...actions };

  function choose(change: (old: string[]) => string[]) {
    select(change);
    const path = diagram.boxes.find(({ id }) => id === change([])[0])?.path;
    const offset = path && !problem ? offsetOf(source, path) : undefined;
    if (offset !== undefined) setReveal({ offset });
  }

  function showIssue(issue: Schemas["Issue"]) {
    const [id] = subjectsOf(issue, diagram, workflow);
    const above = yaml.split("\n", Math.max(0, (issue.line ?? 1) - 1));
    select(() => (id ? [id] : []));
    setReveal({ offset: above.join("\n").length + (issue.column ?? 0) });
    if (!id || tab === "history") setFilters({ tab: id ? "inspector" : "yaml" });
  }

  function onKeyDown(event: KeyboardEvent) {
    const target = event.target as HTMLElement;
    const find = (selector: string) => root.current?.querySelector<HTMLElement>(selector);
    const toCanvas = () =>
      (find(".react-flow__node.selected, .react-flow__edge.selected") ?? find(".react-flow__node"))?.focus();
    if (event.ctrlKey || event.metaKey || event.altKey || target.closest("[popover], dialog, .cm-editor")) return;
    if (!target.closest(".react-flow")) {
      if (event.key === "Escape") toCanvas();
      return;
    }
    const inspect = (then: () => void) => {
      setFilters({ tab: "inspector" });
      requestAnimationFrame(() => requestAnimationFrame(then));
    };
    const key = event.key.toLowerCase();
    if (key === "e") inspect(() => find('[aria-label="Inspector"] :is(textarea, select)')?.focus());
    else if (locked) return;
    else if (key === "c") inspect(() => find('[data-targets="next"] > button')?.click());
    else if (key === "a") {
      flushSync(() => setLibrary("open"));
      find('[aria-label="Search the library"]')?.focus();
    } else if (key === "delete" || key === "backspace") {
      flushSync(() => actions.remove(selection));
      toCanvas();
    } else return;
    event.preventDefault();
  }

  const only = selection.length === 1 ? selection[0] : undefined;
  return (
    <BuilderContext value={builder}>
      {/* biome-ignore lint/a11y/noStaticElementInteractions: it hears the keys of the controls inside it */}
      <div ref={root} className={styles.workbench} onKeyDown={onKeyDown} onBlur={editor.endTyping}>
        <Split name={pane} initial={tab === "yaml" ? 57 : 73}>
          <div className={styles.stage}>
            {!readOnly && library === "open" && <Library selected={only} />}
            <div className={styles.middle} data-unparsed={Boolean(problem) || undefined}>
              {notice}
              <SaveTrouble
                editor={editor}
                name={workflow}
                showYaml={tab === "yaml" ? undefined : () => issues[0] && showIssue(issues[0])}
              />
              <div className="grow">
                <Canvas
                  label="Canvas"
                  {...{ diagram, layout, marks, selection }}
                  focus={only}
                  onSelect={choose}
                  editing={locked ? undefined : actions.canvas}
                >
                  {!readOnly && (
                    <Panel position="top-left" className={styles.toggle}>
                      <IconButton
                        size="sm"
                        variant="default"
                        icon={PanelLeft}
                        label={library === "open" ? "Hide the library" : "Show the library"}
                        onClick={() => setLibrary(library === "open" ? "closed" : "open")}
                      />
                    </Panel>
                  )}
                  {!locked && diagram.boxes.length === 2 && (
                    <Panel position="top-center" className="muted">
                      Click or drag an agent from the library to begin.
                    </Panel>
                  )}
                </Canvas>
              </div>
              {issues.length > 0 && <IssueList issues={issues} onSelect={showIssue} />}
            </div>
          </div>
          <div className={styles.side}>
            <Tabs label="Side panel" tabs={TABS} value={tab} onChange={(id) => setFilters({ tab: id })}>
              {tab === "history" ? (
                history
              ) : tab === "yaml" ? (
                <Suspense fallback={<Loading />}>
                  <YamlEditor
                    label="Blueprint YAML"
                    value={yaml}
                    onChange={readOnly ? undefined : (text) => editor.type(text)}
                    {...{ issues, reveal }}
                    undoable={false}
                  />
                </Suspense>
              ) : (
                <Inspector selection={selection} subject={subject} />
              )}
            </Tabs>
          </div>
        </Split>
      </div>
    </BuilderContext>
  );
}
