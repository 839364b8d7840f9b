import type * as wire from "windlass:reconcile/cluster@1.1.0";
import type { Kind } from "./objects.ts";

/** A value to equal, or a test. `noneOf` is also met by an absent label. */
export type LabelTest = string | { oneOf: string[] } | { noneOf: string[] } | { present: boolean };

export interface Query {
  /** Without it, every namespace that the plugin may use. */
  namespace?: string | undefined;
  /** Tests that must all pass. A `matchLabels` is one as it stands. */
  labels?: Record<string, LabelTest>;
}

export function toQuery(kind: Kind, { namespace, labels = {} }: Query): wire.Query {
  const tests = Object.entries(labels).map(([key, test]) => ({ key, test: toTest(test) }));
  return { kind, namespace: namespace ?? null, labels: tests };
}

function toTest(test: LabelTest): wire.LabelTest {
  if (typeof test === "string") return { tag: "one-of", val: [test] };
  if ("oneOf" in test) return { tag: "one-of", val: test.oneOf };
  if ("noneOf" in test) return { tag: "none-of", val: test.noneOf };
  return { tag: test.present ? "present" : "absent" };
}
