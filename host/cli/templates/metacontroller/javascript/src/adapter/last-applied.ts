/**
 * Tells whether a child is as the hook wants it, by Metacontroller's own annotation.
 *
 * Keeping that annotation is what lets its children pass for up to date, and lose no field.
 */

import type { Json } from "./types.ts";

declare const Buffer: {
  from(text: string): { toString(encoding: "base64"): string };
  byteLength(text: string): number;
};

const ANNOTATION = "metacontroller.k8s.io/last-applied-configuration";
/** All the annotations of an object may have 256 KiB. */
const MAX_BYTES = 200_000;
const COMPARED_METADATA = ["name", "labels", "annotations", "finalizers"];
const POD_TEMPLATES: Record<string, string[]> = {
  v1: ["spec.template", "template"],
  "apps/v1": ["spec.template"],
  "batch/v1": ["spec.template", "spec.jobTemplate.spec.template"],
};

/** The child to apply. */
export function withRecord(given: Json): Json {
  const child = withoutStrays(given);
  const text = canonical(record(child));
  const kept = Buffer.byteLength(text) <= MAX_BYTES ? text : undefined;
  const annotations = { ...child.metadata.annotations, [ANNOTATION]: kept };
  // A parent never writes the status of its children.
  return { ...child, metadata: { ...child.metadata, annotations }, status: undefined };
}

/** Whether the hook has changed its mind since the child was last written. */
export function isOutdated(live: Json, wanted: Json): boolean {
  let last: string;
  try {
    last = canonical(record(JSON.parse(live.metadata.annotations[ANNOTATION])));
  } catch {
    return hasDrifted(live, wanted);
  }
  return last !== canonical(record(wanted)) || (isSecret(wanted) && hasDrifted(live, wanted));
}

/** Whether the child lacks something that the hook wants. */
export function hasDrifted(live: Json, wanted: Json): boolean {
  return !covers(live, content(wanted));
}

/** JSON with its keys sorted. A long integer is rounded, as Node.js would round it. */
export function canonical(value: Json): string {
  return JSON.stringify(value, (_, it) => {
    if (!isMap(it)) return typeof it === "bigint" ? Number(it) : it;
    return Object.fromEntries(Object.entries(it).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
}

/** A Secret's values stay out of it, as annotations are shown where data is not. */
function record(child: Json): Json {
  const result = content(child);
  if (isSecret(child)) for (const key of Object.keys(result.data)) result.data[key] = "";
  return result;
}

/** What the hook decides, without what it may have copied from the live object. */
export function content(child: Json): Json {
  const result = withoutNulls({ ...withoutStrays(child), status: null });
  const { metadata } = result;
  for (const part of ["labels", "annotations"]) {
    const own = Object.entries(metadata[part] ?? {}).filter(
      ([key]) => key !== ANNOTATION && !key.startsWith("windlass.dev/"),
    );
    metadata[part] = Object.fromEntries(own);
  }
  const compared = COMPARED_METADATA.filter((key) => Object.keys(metadata[key] ?? {}).length > 0);
  result.metadata = Object.fromEntries(compared.map((key) => [key, metadata[key]]));
  if (isSecret(child)) {
    result.data ??= {};
    for (const [key, text] of Object.entries(result.stringData ?? {}))
      result.data[key] = Buffer.from(String(text)).toString("base64");
    delete result.stringData;
  }
  return result;
}

/**
 * Drops what stands beside a Pod template's `metadata` and `spec`, as Metacontroller did.
 *
 * An apply would be refused for it. Anywhere else, an unknown field may be a newer server's.
 */
function withoutStrays(child: Json): Json {
  const paths = POD_TEMPLATES[child.apiVersion] ?? [];
  return paths.reduce((it, path) => trimmed(it, path.split(".")), child);
}

function trimmed(value: Json, [key, ...rest]: string[]): Json {
  if (!isMap(value)) return value;
  if (key === undefined) return { metadata: value.metadata, spec: value.spec };
  return { ...value, [key]: trimmed(value[key], rest) };
}

function isSecret(child: Json): boolean {
  return child.apiVersion === "v1" && child.kind === "Secret";
}

export function isMap(value: Json): boolean {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function withoutNulls(value: Json): Json {
  if (!isMap(value)) return Array.isArray(value) ? value.map(withoutNulls) : value;
  const set = Object.entries(value).filter(([, it]) => it !== null && it !== undefined);
  return Object.fromEntries(set.map(([key, it]) => [key, withoutNulls(it)]));
}

/** The server adds defaults, drops zero values, and turns a quantity of 1 into "1". */
function covers(live: Json, wanted: Json): boolean {
  if (isMap(wanted)) return Object.entries(wanted).every(([key, it]) => covers(live?.[key], it));
  if (Array.isArray(wanted))
    return wanted.every((it) => Array.isArray(live) && live.some((item) => covers(item, it)));
  return live === undefined || live === null ? !wanted : String(live) === String(wanted);
}
