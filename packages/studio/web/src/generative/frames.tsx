import { ImageIcon, Play, ShieldCheck } from "lucide-react";
import { useMemo, useRef, useState } from "react";
import { Button } from "@/ui";
import styles from "./generative.module.css";

/** One of the server's sealed documents: it has no origin, and gets its content by message. */
function Frame({ kind, title, content, height }: { kind: string; title: string; content: string; height: number }) {
  const filled = useRef<EventTarget>(null);
  return (
    <iframe
      key={content}
      className={styles.frame}
      title={title}
      src={`/frames/${kind}`}
      sandbox="allow-scripts"
      referrerPolicy="no-referrer"
      style={{ height }}
      onLoad={({ currentTarget }) => {
        // Writing the content fires `load` again, and so would a page that the content leads to.
        if (filled.current !== currentTarget) currentTarget.contentWindow?.postMessage(content, "*");
        filled.current = currentTarget;
      }}
    />
  );
}

/** Comes before any content, so nothing in it can undo it. */
const NO_SCRIPTS = `<meta http-equiv="Content-Security-Policy" content="script-src 'none'">`;
const DEFAULTS = "<style>body { font: 14px/1.5 system-ui, sans-serif; margin: 12px }</style>";

/**
 * Not every browser lets a policy forbid preconnecting or WebRTC. So the elements that could connect are
 * renamed to one that means nothing, and scripts wait for a click.
 */
const disarmed = (html: string) => html.replace(/<(?=(link|meta|iframe|frame|object|embed)[\s/>])/gi, "<x-");

export function SandboxedHtml({ html, height }: { html: string; height: number }) {
  const [allowed, allow] = useState<string>();
  const scripted = useMemo(() => /<script|[\s"'/]on\w+\s*=/i.test(html), [html]);
  const running = allowed === html;
  return (
    <div className={styles.sandbox}>
      <div className="row muted small">
        <ShieldCheck />
        <span className="grow">Sandboxed HTML{scripted && (running ? ", scripts running" : ", scripts off")}</span>
        {scripted && !running && (
          <Button size="sm" icon={Play} onClick={() => allow(html)}>
            Run scripts
          </Button>
        )}
      </div>
      <Frame
        kind="html"
        title="Sandboxed HTML"
        content={`<!doctype html>${running ? "" : NO_SCRIPTS}${DEFAULTS}${disarmed(html)}`}
        height={Math.min(height, 1200)}
      />
    </div>
  );
}

/** An address can carry data away, so an image on another host waits for a click. */
export function Picture({ url, alt }: { url: string; alt: string }) {
  const [allowed, allow] = useState<string>();
  if (/^data:image\/(png|jpeg|gif|webp);base64,/.test(url)) return <img className={styles.image} src={url} alt={alt} />;
  const host = /^https?:\/\//.test(url) && URL.canParse(url) && new URL(url).host;
  if (host && allowed === url) return <Frame kind="image" title={alt || "Image"} content={url} height={320} />;
  return (
    <div className={`${styles.remote} row`}>
      <ImageIcon />
      <div className="grow">
        <div className="truncate">{alt || "Image"}</div>
        <div className="muted small truncate" title={url}>
          {url}
        </div>
      </div>
      {host && (
        <Button size="sm" onClick={() => allow(url)}>
          Load from {host}
        </Button>
      )}
    </div>
  );
}
