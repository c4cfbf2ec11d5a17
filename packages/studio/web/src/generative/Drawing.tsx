import { useEffect, useState, useSyncExternalStore } from "react";
import { useTheme } from "@/app/theme";
import { Code, Loading, Notice } from "@/ui";
import styles from "./generative.module.css";

const RENDERERS = {
  diagram: () => import("./renderers/mermaid"),
  chart: () => import("./renderers/vega"),
};

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
function onSchemeChange(listener: () => void) {
  prefersDark.addEventListener("change", listener);
  return () => prefersDark.removeEventListener("change", listener);
}

/** A Mermaid diagram or a Vega-Lite chart. It is shown as an image, in which nothing can run or load. */
export function Drawing({ kind, source, label }: { kind: keyof typeof RENDERERS; source: string; label: string }) {
  const [theme] = useTheme();
  const systemDark = useSyncExternalStore(onSchemeChange, () => prefersDark.matches);
  const dark = theme === "system" ? systemDark : theme === "dark";
  const [drawn, setDrawn] = useState<{ svg?: string; problem?: string }>({});

  useEffect(() => {
    let current = true;
    // A source that arrives in pieces is drawn once they pause.
    const timer = setTimeout(async () => {
      const outcome = await RENDERERS[kind]()
        .then(({ draw }) => draw(source, dark))
        .then(
          (svg) => ({ svg }),
          (error) => ({ problem: String(error?.message ?? error).slice(0, 300) }),
        );
      if (current) setDrawn(outcome);
    }, 60);
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [kind, source, dark]);

  return (
    <div className="stack tight">
      {drawn.svg && (
        <img
          className={styles.image}
          alt={label}
          src={`data:image/svg+xml,${encodeURIComponent(drawn.svg.replace(/\p{Cs}/gu, ""))}`}
        />
      )}
      {drawn.problem && (
        <Notice tone="warning">
          This {kind} could not be drawn. {drawn.problem}
        </Notice>
      )}
      {!drawn.svg && !drawn.problem && <Loading label="Drawing" />}
      <details>
        <summary className="muted small">Source</summary>
        <Code text={source} maxHeight={240} />
      </details>
    </div>
  );
}
