import { BookOpen, ChevronsUpDown, CircleUser, FolderOpen, KeyRound, LogOut, Search, Users } from "lucide-react";
import { useState } from "react";
import { NavLink, useMatch, useNavigate } from "react-router";
import { api, unwrap } from "@/api/client";
import { useQuestionCount } from "@/api/lists";
import { offline, useAction } from "@/api/queries";
import { projectPath, useProjects } from "@/lib/project";
import { useSession } from "@/lib/session";
import { PasswordDialog } from "@/pages/accounts/PasswordDialog";
import { Menu, Notice } from "@/ui";
import styles from "./Frame.module.css";
import { useNearestProject } from "./gates";
import { NAVIGATION } from "./navigation";
import { THEMES, useTheme } from "./theme";

const SHORTCUT = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘ K" : "Ctrl K";

export function Sidebar({ onSearch }: { onSearch: () => void }) {
  const project = useNearestProject();
  const isOffline = offline.useValue();
  return (
    <aside className={styles.sidebar} aria-label="Sidebar">
      <ProjectSwitcher />
      <button type="button" className={styles.link} onClick={onSearch}>
        <Search />
        <span className="grow">Search</span>
        <kbd>{SHORTCUT}</kbd>
      </button>
      <nav className={styles.links} aria-label="Main">
        {project &&
          NAVIGATION.map(({ group, links }) => (
            <div key={group}>
              {group && <div className={styles.group}>{group}</div>}
              <ul aria-label={group || undefined}>
                {links.map(({ page, label, icon: Icon }) => (
                  <li key={page}>
                    <NavLink className={styles.link} to={projectPath(project.id, page)}>
                      <Icon />
                      {label}
                      {page === "inbox" && <InboxCount project={project.id} />}
                    </NavLink>
                  </li>
                ))}
              </ul>
            </div>
          ))}
        <div className={styles.last}>
          <NavLink className={styles.link} to="/projects">
            <FolderOpen />
            Projects
          </NavLink>
          <NavLink className={styles.link} to="/docs">
            <BookOpen />
            Docs
          </NavLink>
        </div>
      </nav>
      {isOffline && <Notice tone="danger">The server is not answering, so this may be out of date.</Notice>}
      <div className={styles.foot}>
        <Account />
        <ThemeSwitch />
      </div>
    </aside>
  );
}

function InboxCount({ project }: { project: string }) {
  const count = useQuestionCount(project);
  return (
    count && (
      <span className={`push number ${styles.count}`}>
        {count}
        <span className="sr-only"> waiting</span>
      </span>
    )
  );
}

function ProjectSwitcher() {
  const navigate = useNavigate();
  const current = useNearestProject();
  const projects = useProjects().data ?? [];
  const page = useMatch("/p/:project/:page/*")?.params.page;
  return (
    <Menu
      label={`Project: ${current?.name ?? "none"}`}
      className={`${styles.link} ${styles.switcher}`}
      items={[
        ...projects.map(({ id, name }) => ({
          key: id,
          label: name,
          checked: id === current?.id,
          onSelect: () => navigate(projectPath(id, page)),
        })),
        {
          label: "All projects",
          icon: FolderOpen,
          divided: projects.length > 0,
          onSelect: () => navigate("/projects"),
        },
      ]}
    >
      <img src="/icon.svg" alt="" width={22} height={22} />
      <span className="grow truncate">{current?.name ?? "Stretto"}</span>
      <ChevronsUpDown />
    </Menu>
  );
}

function Account() {
  const navigate = useNavigate();
  const user = useSession().data?.user;
  const [changing, setChanging] = useState(false);
  // A full load, so that nothing of this user's stays in memory.
  const signOut = useAction(() => unwrap(api.DELETE("/api/session")), {
    onSuccess: () => location.assign("/sign-in"),
    refresh: [],
  });
  if (!user) return null;
  return (
    <>
      <Menu
        label={`Account: ${user.name}`}
        className={styles.link}
        items={[
          user.admin && { label: "Users", icon: Users, onSelect: () => navigate("/users") },
          user.id !== null && { label: "Change password", icon: KeyRound, onSelect: () => setChanging(true) },
          { label: "Sign out", icon: LogOut, onSelect: () => signOut.mutate() },
        ]}
      >
        <CircleUser />
        <span className="truncate">{user.name}</span>
      </Menu>
      {changing && user.id && <PasswordDialog userId={user.id} own onClose={() => setChanging(false)} />}
    </>
  );
}

function ThemeSwitch() {
  const [theme, setTheme] = useTheme();
  const Icon = (THEMES.find(({ id }) => id === theme) ?? THEMES[0]).icon;
  return (
    <Menu
      label="Theme"
      className="button ghost icon-only"
      items={THEMES.map(({ id, label, icon }) => ({
        label,
        icon,
        checked: id === theme,
        onSelect: () => setTheme(id),
      }))}
    >
      <Icon />
    </Menu>
  );
}
