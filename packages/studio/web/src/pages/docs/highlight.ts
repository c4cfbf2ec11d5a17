import type { ReactNode } from "react";
import { colour } from "@/ui";

const COMMENT = /(?<comment>(?<!\S)#.*)/;
const STRING = /(?<string>"""[\s\S]*?"""|"(?:[^"\\\n]|\\.)*"|(?<!\w)'[^'\n]*')/;
const LITERAL = /(?<literal>\b(?:\d[\d_.]*|True|False|None|true|false|null)\b)/;
const KEYWORD =
  /(?<key>\b(?:and|as|assert|async|await|class|def|elif|else|except|for|from|if|import|in|is|lambda|not|or|raise|return|try|while|with|yield)\b)/;

const anyOf = (...patterns: RegExp[]) => new RegExp(patterns.map(({ source }) => source).join("|"), "g");
const LANGUAGES: Record<string, RegExp> = {
  python: anyOf(COMMENT, STRING, KEYWORD, LITERAL),
  yaml: anyOf(COMMENT, STRING, /(?<key>[\w-]+(?=:\s))/),
  bash: anyOf(COMMENT, STRING),
  sh: anyOf(COMMENT, STRING),
};

/** Enough colour for the manual's short examples, without a parser to load. */
export function highlight(text: string, language: string): ReactNode {
  const tokens = LANGUAGES[language];
  return tokens ? colour(text, tokens) : text;
}
