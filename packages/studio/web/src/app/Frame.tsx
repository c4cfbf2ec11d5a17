import { Menu as MenuIcon, X } from "lucide-react";
import { useEffect, useState } from "react";
import { Outlet, useLocation, useNavigation } from "react-router";
import { IconButton } from "@/ui";
import styles from "./Frame.module.css";
import { useNearestProject } from "./gates";
import { Palette } from "./Palette";
import { Sidebar } from "./Sidebar";

export function Frame() {
  const project = useNearestProject();
  const { key } = useLocation();
  // On a phone the sidebar covers the page, until the user goes somewhere.
  const [openedAt, setOpenedAt] = useState<string>();
  const open = openedAt === key;
  const [searching, setSearching] = useState(false);
  useEffect(() => {
    function onKeyDown(event: KeyboardEvent) {
      if (event.key !== "k" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      setSearching((now) => !now);
    }
    window.addEventListener("keydown", onKeyDown);
    return () => window.removeEventListener("keydown", onKeyDown);
  }, []);
  return (
    <div className={styles.frame} data-open={open}>
      <a className={`button ${styles.skip}`} href="#main">
        Skip to the content
      </a>
      <header className={styles.bar}>
        <IconButton
          icon={open ? X : MenuIcon}
          label="Navigation"
          aria-expanded={open}
          onClick={() => setOpenedAt(open ? undefined : key)}
        />
        <img src="/icon.svg" alt="" width={20} height={20} />
        <strong className="truncate">{project?.name ?? "Stretto"}</strong>
      </header>
      <Sidebar onSearch={() => setSearching(true)} />
      <main id="main" className={styles.main} tabIndex={-1} aria-busy={useNavigation().state === "loading"}>
        <Outlet />
      </main>
      {searching && <Palette onClose={() => setSearching(false)} />}
    </div>
  );
}
