/** Renaming a node inside CEL and templates. */

import { isMapping, mapValues } from "./data";

const STRING = String.raw`"""[^]*?"""|'''[^]*?'''|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'`;
const TOKEN = new RegExp(String.raw`visits\s*\[\s*(?:${STRING})|${STRING}|(?:visits\s*)?\.\s*\w+|\w+(?:\s*\()?`, "g");
const HOLE = new RegExp(String.raw`\{\{(?:${STRING}|[^"'])*?\}\}`, "g");

/** Text in quotes, fields and functions of the same name stay as they are. */
export function renameInExpression(expression: string, from: string, to: string): string {
  return expression.replace(TOKEN, (token) => {
    const [, before = "", name, after = ""] = /^(visits\s*(?:\.\s*|\[\s*["']))?(\w+)(["'])?$/.exec(token) ?? [];
    return name === from ? before + to + after : token;
  });
}

export function renameInTemplates(value: unknown, from: string, to: string): unknown {
  if (typeof value === "string") return value.replace(HOLE, (hole) => renameInExpression(hole, from, to));
  if (Array.isArray(value)) return value.map((item) => renameInTemplates(item, from, to));
  return isMapping(value) ? mapValues(value, (item) => renameInTemplates(item, from, to)) : value;
}
