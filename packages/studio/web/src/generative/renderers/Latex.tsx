import katex from "katex";
import "katex/dist/katex.min.css";
import { useLayoutEffect, useRef } from "react";

export default function Latex({ source }: { source: string }) {
  const holder = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!holder.current) return;
    // Without `trust`, KaTeX refuses links, images and raw HTML.
    const options = { displayMode: true, throwOnError: false, trust: false, strict: false, maxSize: 20 };
    katex.render(source.trim().replace(/^\$\$?([^$]*)\$\$?$/, "$1"), holder.current, options);
  }, [source]);
  return <div ref={holder} style={{ overflow: "auto hidden", contain: "paint" }} />;
}
