/**
 * Connects `console`, `crypto` and `Math.random` to the host.
 *
 * Module-level code runs once, at build time, and every call starts from a copy of the result. So
 * there is no host before a call, and no random state may be kept from before it.
 */

import context, { type Level } from "windlass:reconcile/context@1.1.0";
import { stringify } from "./json.ts";

declare global {
  var console: Record<"debug" | "log" | "info" | "warn" | "error", (...values: unknown[]) => void>;
  var crypto: {
    getRandomValues<T extends ArrayBufferView>(array: T): T;
    randomUUID(): string;
  };
}

let inCall = false;

export function beginCall(): void {
  inCall = true;
}

function show(value: unknown): string {
  if (value instanceof Error) return `${value}\n${value.stack ?? ""}`.trimEnd();
  try {
    return typeof value === "object" ? stringify(value) : String(value);
  } catch {
    return Object.prototype.toString.call(value);
  }
}

function logger(level: Level): (...values: unknown[]) => void {
  return (...values) => {
    if (inCall) context.log(level, values.map(show).join(" ").toWellFormed());
  };
}

function randomBytes(length: number): Uint8Array {
  if (!inCall)
    throw new Error("a random value made outside a call would be the same in every call");
  return context.randomBytes(length);
}

const hostConsole = {
  debug: logger("debug"),
  log: logger("info"),
  info: logger("info"),
  warn: logger("warn"),
  error: logger("error"),
};
export default hostConsole;

const atBuildTime = Math.random;
Math.random = () => {
  // Libraries draw harmless tags as they load.
  if (!inCall) return atBuildTime();
  const bytes = randomBytes(8);
  return Number(new DataView(bytes.buffer, bytes.byteOffset).getBigUint64(0) >> 11n) / 2 ** 53;
};

Object.assign(globalThis, {
  console: hostConsole,
  crypto: {
    getRandomValues(array) {
      new Uint8Array(array.buffer, array.byteOffset, array.byteLength).set(
        randomBytes(array.byteLength),
      );
      return array;
    },
    randomUUID() {
      const bytes = randomBytes(16);
      bytes[6] = ((bytes[6] ?? 0) & 0x0f) | 0x40;
      bytes[8] = ((bytes[8] ?? 0) & 0x3f) | 0x80;
      return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
    },
  } satisfies typeof crypto,
});
