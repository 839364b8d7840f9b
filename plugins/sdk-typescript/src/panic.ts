import hostConsole from "./globals.ts";

declare global {
  /** `file:line` of the author's code, by line of the bundle. The build appends it. */
  var windlassSourceLines: Record<string, string> | undefined;
}

/** Logs an uncaught exception's stack, then the line that the host shows as the call's error. */
export function panic(error: unknown): never {
  let innermost: string | undefined;
  for (const frame of (error instanceof Error ? (error.stack ?? "") : "").split("\n")) {
    const [, name, line = ""] = /^\s*at (.*) \(.*:(\d+):\d+\)$/.exec(frame) ?? [];
    if (name === undefined) continue;
    const place = globalThis.windlassSourceLines?.[line];
    innermost ??= place;
    hostConsole.error(`  at ${name} (${place ?? "a library"})`);
  }
  const cause = error instanceof Error ? String(error) : error;
  hostConsole.error(innermost ? `panicked at ${innermost}:` : "panicked:", cause);
  // The bindings trap on what is not of the function's error type.
  throw Symbol("panic");
}
