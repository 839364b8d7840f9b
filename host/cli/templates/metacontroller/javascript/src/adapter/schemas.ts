/** Foresees what the server will refuse, from a kind's entry in schemas.json. */

import { isMap } from "./last-applied.ts";
import type { Json } from "./types.ts";

/** That of a list is that of its items. */
export interface Schema {
  /** `*` stands for any other name. Anything fits a schema that has no `fields`. */
  fields?: Record<string, Schema>;
  required?: string[];
}

/** The schema of a field, unless there is no such field. */
export function member({ fields = { "*": {} } }: Schema, name: string): Schema | undefined {
  return fields[Object.hasOwn(fields, name) ? name : "*"];
}

export function unknownFields(schema: Schema, value: Json): string[] {
  return maps(schema, value, "").flatMap(([path, inner, members]) =>
    Object.keys(members).flatMap((name) => (member(inner, name) ? [] : path + name)),
  );
}

export function lacksRequired(schema: Schema, value: Json): boolean {
  return maps(schema, value, "").some(([, { required = [] }, members]) =>
    required.some((name) => (members[name] ?? null) === null),
  );
}

/** Each map in a value that has a schema, after its path and that schema. */
function maps(schema: Schema | undefined, value: Json, path: string): [string, Schema, Json][] {
  if (Array.isArray(value)) return value.flatMap((item) => maps(schema, item, path));
  if (!schema?.fields || !isMap(value)) return [];
  const within = ([name, it]: [string, Json]) => maps(member(schema, name), it, `${path}${name}.`);
  return [[path, schema, value], ...Object.entries(value).flatMap(within)];
}
