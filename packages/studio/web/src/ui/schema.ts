/** The part of JSON Schema that forms are made from. */
export interface JsonSchema {
  $ref?: string;
  $defs?: Record<string, JsonSchema>;
  type?: string | string[];
  description?: string;
  default?: unknown;
  enum?: unknown[];
  const?: unknown;
  pattern?: string;
  anyOf?: JsonSchema[];
  items?: JsonSchema;
  properties?: Record<string, JsonSchema>;
  required?: string[];
}

export type FieldKind = "text" | "number" | "boolean" | "choice" | "list" | "group" | "json";

/** Follows references, and drops the alternatives that every field has: null, and a `${VARIABLE}`. */
export function resolve(schema: JsonSchema, root: JsonSchema): JsonSchema {
  const { $ref, anyOf, ...rest } = schema;
  if ($ref) return { ...resolve(root.$defs?.[$ref.split("/").at(-1) ?? ""] ?? {}, root), ...rest };
  const real = anyOf?.filter((each) => each.type !== "null" && !each.pattern?.startsWith("\\$\\{"));
  const options = real?.map((each) => resolve(each, root)) ?? [];
  const only = options.length === 1 ? options[0] : options.find((each) => each.enum);
  return only ? { ...only, ...rest } : schema;
}

export function kindOf(schema: JsonSchema, root: JsonSchema): FieldKind {
  const types = [schema.type].flat();
  if (schema.enum || schema.const !== undefined) return "choice";
  if (schema.properties) return "group";
  if (types.includes("string")) return "text";
  if (types.includes("number") || types.includes("integer")) return "number";
  if (types.includes("boolean")) return "boolean";
  const item = schema.items && kindOf(resolve(schema.items, root), root);
  return item === "text" || item === "choice" ? "list" : "json";
}
