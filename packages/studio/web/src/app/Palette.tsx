import { BookOpen, Bot, FolderOpen, ListTree, type LucideIcon, Search, Workflow } from "lucide-react";
import { type KeyboardEvent, useEffect, useId, useState } from "react";
import { useNavigate } from "react-router";
import { useAgents, useWorkflows } from "@/api/lists";
import { projectPath, useProjects } from "@/lib/project";
import { useModal } from "@/ui";
import { useNearestProject } from "./gates";
import { NAVIGATION } from "./navigation";
import styles from "./Palette.module.css";
import { THEMES, useTheme } from "./theme";

interface Command {
  label: string;
  kind: string;
  icon: LucideIcon;
  run: () => unknown;
}

const MOST_SHOWN = 50;

function useCommands(text: string): Command[] {
  const navigate = useNavigate();
  const project = useNearestProject();
  const [, setTheme] = useTheme();
  const go = (kind: string, icon: LucideIcon, label: string, to: string) => ({
    kind,
    icon,
    label,
    run: () => navigate(to),
  });
  const inside = (page: string) => projectPath(project?.id ?? "", page);
  const pages = project ? NAVIGATION.flatMap(({ links }) => links) : [];

  const all: Command[] = [
    ...pages.map(({ page, label, icon }) => go("Page", icon, label, inside(page))),
    go("Page", FolderOpen, "Projects", "/projects"),
    go("Page", BookOpen, "Docs", "/docs"),
    ...(useWorkflows(project?.id).data ?? []).map(({ id, name }) =>
      go("Workflow", Workflow, name, inside(`workflows/${id}`)),
    ),
    ...(useAgents(project?.id).data ?? []).map(({ id, name }) => go("Agent", Bot, name, inside(`agents/${id}`))),
    ...(useProjects().data ?? []).map(({ id, name }) => go("Project", FolderOpen, name, projectPath(id))),
    ...THEMES.map(({ id, label, icon }) => ({ kind: "Setting", label, icon, run: () => setTheme(id) })),
  ];
  if (!text) return all.slice(0, MOST_SHOWN);

  const wanted = text.toLowerCase();
  const begins = ({ label }: Command) => Number(label.toLowerCase().startsWith(wanted));
  const found = all
    .filter(({ label, kind }) => wanted.split(/\s+/).every((word) => `${label} ${kind}`.toLowerCase().includes(word)))
    .sort((one, other) => begins(other) - begins(one));
  const query = new URLSearchParams({ q: text });
  return [
    ...found.slice(0, MOST_SHOWN),
    ...(project ? [go("Search", ListTree, `Runs that begin with “${text}”`, inside(`runs?${query}`))] : []),
    go("Search", BookOpen, `Docs about “${text}”`, `/docs?${query}`),
  ];
}

export function Palette({ onClose }: { onClose: () => void }) {
  const id = useId();
  const [text, setText] = useState("");
  const [position, setPosition] = useState(0);
  const commands = useCommands(text.trim());
  const active = Math.min(position, commands.length - 1);
  useEffect(() => {
    document.getElementById(`${id}-${active}`)?.scrollIntoView({ block: "nearest" });
  }, [id, active]);

  function choose(command?: Command) {
    onClose();
    command?.run();
  }
  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowUp: commands.length - 1, ArrowDown: 1, Enter: 0 }[event.key];
    if (step === undefined || event.nativeEvent.isComposing) return;
    event.preventDefault();
    if (step) setPosition((active + step) % commands.length);
    else choose(commands[active]);
  }
  return (
    <dialog
      ref={useModal()}
      className={`dialog ${styles.palette}`}
      aria-label="Go to"
      closedby="any"
      onCancel={onClose}
    >
      <div className={`row ${styles.search}`}>
        <Search />
        <input
          role="combobox"
          aria-label="Go to"
          aria-expanded
          aria-controls={id}
          aria-activedescendant={`${id}-${active}`}
          placeholder="Go to a page, workflow, agent or project"
          value={text}
          onChange={(event) => {
            setText(event.target.value);
            setPosition(0);
          }}
          onKeyDown={onKeyDown}
        />
        <kbd>Esc</kbd>
      </div>
      <div id={id} className={styles.list} role="listbox" aria-label="Results">
        {commands.map((command, index) => (
          <button
            // biome-ignore lint/suspicious/noArrayIndexKey: names can repeat, and the rows hold no state
            key={index}
            id={`${id}-${index}`}
            type="button"
            className="row"
            role="option"
            tabIndex={-1}
            aria-selected={index === active}
            onPointerMove={() => setPosition(index)}
            onClick={() => choose(command)}
          >
            <command.icon />
            <span className="grow truncate">{command.label}</span>
            <span className="muted small">{command.kind}</span>
          </button>
        ))}
      </div>
    </dialog>
  );
}
