import ReactMarkdown, { type Components, type Options } from "react-markdown";
import remarkGfm from "remark-gfm";
import styles from "./Markdown.module.css";

const SAFE: Components = {
  a: ({ href, children }) => (
    <a href={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  ),
  // Loading an image would send its address, and whatever a model hid in it, to another host.
  img: ({ src, alt }) => (
    <a href={src} target="_blank" rel="noreferrer">
      Image: {alt || src}
    </a>
  ),
  pre: ({ children }) => <pre tabIndex={0}>{children}</pre>,
  table: ({ children }) => (
    <div className={styles.table} tabIndex={0}>
      <table>{children}</table>
    </div>
  ),
};

/** Safe for a model's output: HTML stays text, and images become links. */
export function Markdown({ children, components, ...rest }: Options) {
  return (
    <div className={styles.prose}>
      <ReactMarkdown remarkPlugins={[remarkGfm]} components={{ ...SAFE, ...components }} {...rest}>
        {children}
      </ReactMarkdown>
    </div>
  );
}
