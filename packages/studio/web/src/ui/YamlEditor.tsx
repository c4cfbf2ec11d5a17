import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { lintGutter, setDiagnostics } from "@codemirror/lint";
import { Annotation, EditorState, Transaction } from "@codemirror/state";
import { EditorView, highlightActiveLine, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { useEffect, useEffectEvent, useRef, useState } from "react";

interface YamlIssue {
  line?: number | null;
  column?: number | null;
  message: string;
  severity?: string;
}

interface YamlEditorProps {
  label: string;
  value: string;
  /** Without it, the text can only be read. */
  onChange?: (value: string) => void;
  issues?: YamlIssue[];
  /** Moves the cursor to this offset, whenever the object is a new one. */
  reveal?: { offset: number };
  /** Off where the page keeps a history of its own. */
  undoable?: boolean;
}

const fromOutside = Annotation.define<boolean>();

const colours = HighlightStyle.define([
  { tag: tags.propertyName, color: "var(--accent)" },
  { tag: tags.string, color: "var(--success)" },
  { tag: [tags.labelName, tags.keyword], color: "var(--info)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
  { tag: [tags.punctuation, tags.meta], color: "var(--muted)" },
]);

const theme = EditorView.theme({
  "&": { height: "100%", background: "var(--surface)", fontSize: "var(--text-sm)" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", fontVariantLigatures: "none", lineHeight: "1.65" },
  ".cm-content": { padding: "8px 0", caretColor: "var(--text) !important" },
  ".cm-gutters": { border: "0", background: "var(--surface)", color: "var(--muted)" },
  ".cm-activeLine": { background: "color-mix(in srgb, var(--accent) 7%, transparent)" },
  ".cm-lint-marker": { width: "7px", height: "7px", margin: "4px 2px", borderRadius: "50%" },
  ".cm-lint-marker-error": { background: "var(--danger)", content: "normal" },
  ".cm-lint-marker-warning": { background: "var(--warning)", content: "normal" },
  ".cm-tooltip": {
    maxWidth: "360px",
    overflow: "hidden",
    border: "1px solid var(--border)",
    borderRadius: "var(--radius)",
    background: "var(--raised)",
    boxShadow: "var(--shadow-lg)",
  },
});

/** CodeMirror for YAML. It fills its parent. Escape, then Tab, leaves it. */
export function YamlEditor({ label, value, onChange, issues, reveal, undoable = true }: YamlEditorProps) {
  const parent = useRef<HTMLDivElement>(null);
  const [view, setView] = useState<EditorView>();
  const changed = useEffectEvent((text: string) => onChange?.(text));
  const initial = useEffectEvent(() => value);
  const readOnly = !onChange;

  useEffect(() => {
    const editor = new EditorView({
      doc: initial(),
      parent: parent.current ?? undefined,
      extensions: [
        [lintGutter(), lineNumbers(), highlightActiveLine(), bracketMatching(), yaml(), syntaxHighlighting(colours)],
        theme,
        undoable ? [history(), keymap.of(historyKeymap)] : [],
        keymap.of(readOnly ? defaultKeymap : [...defaultKeymap, indentWithTab]),
        EditorState.readOnly.of(readOnly),
        EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
        EditorView.updateListener.of((update) => {
          const typed = update.docChanged && !update.transactions.some((each) => each.annotation(fromOutside));
          if (typed) changed(update.state.doc.toString());
        }),
      ],
    });
    setView(editor);
    return () => editor.destroy();
  }, [label, readOnly, undoable]);

  useEffect(() => {
    const [old, text] = [view?.state.doc.toString(), value.replaceAll("\r\n", "\n")];
    if (old === undefined || old === text) return;
    // Only the part that differs is replaced, so the cursor and the scroll position stay.
    let [from, tail] = [0, 0];
    const shorter = Math.min(old.length, text.length);
    while (from < shorter && old[from] === text[from]) from++;
    while (from + tail < shorter && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
    view?.dispatch({
      changes: { from, to: old.length - tail, insert: text.slice(from, text.length - tail) },
      annotations: [fromOutside.of(true), Transaction.addToHistory.of(false)],
    });
  }, [view, value]);

  useEffect(() => {
    if (!view) return;
    const { doc } = view.state;
    const diagnostics = (issues ?? []).map(({ line, column, message, severity }) => {
      const row = doc.line(Math.max(1, Math.min(line ?? 1, doc.lines)));
      const from = Math.min(row.from + Math.max(0, (column ?? 1) - 1), row.to);
      return {
        from,
        to: row.to,
        message,
        severity: severity === "warning" ? ("warning" as const) : ("error" as const),
      };
    });
    view.dispatch(setDiagnostics(view.state, diagnostics));
  }, [view, issues]);

  useEffect(() => {
    if (!view || !reveal) return;
    const anchor = Math.min(reveal.offset, view.state.doc.length);
    view.dispatch({ selection: { anchor }, effects: EditorView.scrollIntoView(anchor, { y: "center" }) });
  }, [view, reveal]);

  return <div ref={parent} style={{ height: "100%", minHeight: 0 }} />;
}
