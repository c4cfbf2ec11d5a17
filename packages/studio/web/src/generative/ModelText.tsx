import { lazy, memo, Suspense } from "react";

const Markdown = lazy(async () => ({ default: (await import("@/ui/Markdown")).Markdown }));

/** Parsing more than this would freeze the page. */
const MOST_FORMATTED = 40_000;
const HAS_MARKUP = /[*_`#[|~]|^\s*([->+]|\d+\.) |https?:\/\//m;

/** What a model wrote. Markdown is formatted, and HTML stays text. */
export const ModelText = memo(function ModelText({ text }: { text: string }) {
  const plain = <div className="prewrap">{text}</div>;
  if (text.length > MOST_FORMATTED || !HAS_MARKUP.test(text) || /^\s*(\{|\[\s*[{"])/.test(text)) return plain;
  return (
    <Suspense fallback={plain}>
      <Markdown>{text}</Markdown>
    </Suspense>
  );
});
