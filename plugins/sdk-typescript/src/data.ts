import { PermanentError } from "./errors.ts";
import type { KubeObject } from "./objects.ts";

/** The text under one key of a Secret's or a ConfigMap's `data`. */
export function textIn(object: KubeObject & { data?: object }, key: string): string | undefined {
  const held = new Map<string, string>(Object.entries(object.data ?? {})).get(key);
  if (held === undefined || object.apiVersion !== "v1" || object.kind !== "Secret") return held;
  try {
    // The engine's only strict UTF-8 decoder.
    return decodeURIComponent(Uint8Array.fromBase64(held).toHex().replace(/../g, "%$&"));
  } catch {
    throw new PermanentError(
      `the key ${key} of Secret ${object.metadata.name} is not UTF-8 text; ` +
        "remove it to get a new value",
    );
  }
}
