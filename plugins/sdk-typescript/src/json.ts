/** JSON that keeps 64-bit integers exact. */

/** Parts of the language that TypeScript's library does not describe yet. */
const exact = JSON as unknown as {
  parse(
    text: string,
    revive: (key: string, value: unknown, at: { source?: string }) => unknown,
  ): unknown;
  rawJSON(text: string): unknown;
};

/** Every integer beyond 2^53 matches. Text without one takes the quick way. */
const LONG_NUMBER = /[:,[]\s*-?\d{16}/;

export function parse<T>(text: string): T {
  if (!LONG_NUMBER.test(text)) return JSON.parse(text);
  return exact.parse(text, (_, value, { source = "" }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source)
      ? BigInt(source)
      : value,
  ) as T;
}

export function stringify(value: unknown): string {
  return JSON.stringify(value, (key, item) => {
    // JSON would make it null, which in a patch deletes the field.
    if (typeof item === "number" && !Number.isFinite(item))
      throw new TypeError(`${key} is ${item}`);
    return typeof item === "bigint" ? exact.rawJSON(item.toString()) : item;
  });
}
