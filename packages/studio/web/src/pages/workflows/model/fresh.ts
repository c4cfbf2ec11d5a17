/** YAML for a value that the text did not have before. */

import { Document, isScalar, Scalar, visit } from "yaml";

const BLOCKS: unknown[] = [Scalar.BLOCK_FOLDED, Scalar.BLOCK_LITERAL];

function write(value: unknown, flow: boolean, like?: unknown): string {
  const document = new Document(flow ? [value] : { k: value }, { aliasDuplicateObjects: false, compat: "yaml-1.1" });
  const style = typeof value === "string" && isScalar(like) ? like.type : undefined;
  visit(document, {
    Seq(_, node) {
      node.flow = flow || node.items.every((item) => isScalar(item) && /^[\w.-]*$/.test(String(item.value)));
    },
    Scalar(key, node) {
      if (typeof node.value !== "string") return;
      // Parsers differ on these inside brackets, and a block with blank ends depends on the lines around it.
      const delicate = flow ? /[\n:?#]/ : /^\s|[^\S\n]\n?$|\n\n$/;
      if (delicate.test(node.value) || node.value === "<<") node.type = Scalar.QUOTE_DOUBLE;
      else if (key === "key") return;
      else if (node.value.includes("\n")) node.type = style === Scalar.BLOCK_FOLDED ? style : Scalar.BLOCK_LITERAL;
      else if (node.value && style !== Scalar.PLAIN && !(flow && BLOCKS.includes(style))) node.type = style;
    },
  });
  return document.toString({
    flowCollectionPadding: false,
    doubleQuotedMinMultiLineLength: Number.POSITIVE_INFINITY,
    lineWidth: !flow && style === Scalar.BLOCK_FOLDED ? 90 : 0,
  });
}

/** On one line, fit to stand inside brackets. Text is quoted as `like` is. */
export const inline = (value: unknown, like?: unknown): string => write(value, true, like).trim().slice(1, -1);

/** What follows the colon of a key that is indented by `indent`. */
export function afterColon(value: unknown, indent: string, like?: unknown): string {
  if (value === null) return "";
  return write(value, false, like)
    .slice("k:".length, -1)
    .replace(/\n(?=[^\n])/g, `\n${indent}`);
}

/** What follows the dash of an item. */
export const afterDash = (value: unknown, indent: string, like?: unknown): string =>
  afterColon(value, indent, like).replace(/^\n +/, " ");
