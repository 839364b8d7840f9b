import type * as wire from "windlass:reconcile/cluster@1.0.0";
import cluster from "windlass:reconcile/cluster@1.0.0";
import context from "windlass:reconcile/context@1.0.0";
import plan from "windlass:reconcile/plan@1.0.0";
import type { ObjectRef } from "windlass:reconcile/types@1.0.0";
import { parse, stringify } from "./json.ts";
import type { Draft, Kind, KubeObject, Metadata, Ref } from "./objects.ts";

const MAX_CONDITION_MESSAGE = 32_768;

/** A value to equal, or a test. `noneOf` is also met by an absent label. */
export type LabelTest = string | { oneOf: string[] } | { noneOf: string[] } | { present: boolean };

export interface Query {
  /** Without it, every namespace that the plugin may use. */
  namespace?: string | undefined;
  /** Tests that must all pass. A `matchLabels` is one as it stands. */
  labels?: Record<string, LabelTest>;
}

export interface Condition {
  type: string;
  status: "True" | "False" | "Unknown";
  reason: string;
  message?: string;
  lastTransitionTime?: string;
  observedGeneration?: number | undefined;
}

/**
 * One call: reads from the host's cache, and the plan being recorded.
 *
 * Every read also subscribes, so the plugin is called again when its answer changes. Nothing is
 * written until `reconcile` returns; the steps then run in the order recorded.
 */
export class Context<Settings = unknown> {
  /** The `settings` of plugin.yaml, over the plugin's defaults. */
  readonly settings: Settings;
  /** The primary's namespace, if it has one. */
  readonly namespace: string | undefined;
  readonly #uid: string | undefined;
  readonly #generation: number | undefined;

  constructor(settings: Settings, primary: Metadata | undefined) {
    this.settings = settings;
    this.namespace = primary?.namespace;
    this.#uid = primary?.uid;
    this.#generation = primary?.generation;
  }

  /** One object, by default in the primary's namespace. */
  get<T extends KubeObject>(kind: Kind<T>, name: string, namespace?: string): T | undefined {
    const text = cluster.get(
      toRef(
        this.#complete<KubeObject>(kind, { metadata: { name, ...(namespace && { namespace }) } }),
      ),
    );
    return text === null ? undefined : parse<T>(text);
  }

  /** The matches, by namespace and name. */
  find<T extends KubeObject>(kind: Kind<T>, query: Query): T[] {
    return cluster.find(toQuery(kind, query)).map(parse<T>);
  }

  /** How many objects {@link find} would return, without copying them. */
  count(kind: Kind, query: Query): number {
    return cluster.count(toQuery(kind, query));
  }

  /** The objects with an owner reference to the primary, by namespace and name. */
  owned<T extends KubeObject>(kind: Kind<T>): T[] {
    return cluster.owned(kind).map(parse<T>);
  }

  /** Whether the object has an owner reference to the primary. */
  owns(object: KubeObject): boolean {
    return object.metadata.ownerReferences?.some((owner) => owner.uid === this.#uid) ?? false;
  }

  /** Creates or updates a child, of which the plugin manages only the fields given here. */
  apply<T extends KubeObject>(kind: Kind<T>, child: Draft<NoInfer<T>>): T {
    const complete = this.#complete(kind, child);
    plan.apply(stringify(complete));
    return complete;
  }

  /**
   * Keeps the child of this name as it is, or applies what `make` returns if there is none. For a
   * cluster-scoped primary `make` always runs, as it says which namespace is meant.
   */
  applyOnce<T extends KubeObject>(kind: Kind<T>, name: string, make: () => Draft<NoInfer<T>>): T {
    const draft = this.namespace || kind.clusterScoped ? undefined : make();
    const child = this.owned(kind).find(
      ({ metadata }) =>
        metadata.name === name && (!draft || metadata.namespace === draft.metadata.namespace),
    );
    if (!child) return this.apply(kind, draft ?? make());
    this.keep(child);
    return child;
  }

  /** Spares a child from {@link prune} without changing it. */
  keep(child: Ref): void {
    plan.keep(toRef(child));
  }

  /** Deletes every child that no step of this plan, earlier or later, applies or keeps. */
  prune(): void {
    plan.prune();
  }

  /** Makes an object that is no child: it gets no marks, and is not updated or pruned. */
  create<T extends KubeObject>(kind: Kind<T>, object: Draft<NoInfer<T>>): void {
    plan.create(stringify(this.#complete(kind, object)));
  }

  /** Merge-patches an object read in this call. If it has changed, the plugin runs again. */
  patch(target: Ref, mergePatch: object): void {
    plan.patch(toRef(target), stringify(mergePatch));
  }

  /** Removes an object read in this call. A newer one with its name is safe. */
  delete(target: Ref): void {
    plan.delete(toRef(target));
  }

  /** Replaces the primary's status. Record it last, so that it claims no write that failed. */
  setStatus(status: object): void {
    plan.setStatus(stringify(status));
  }

  /**
   * The conditions, with this one in place of the one of its type. It keeps its transition time
   * unless its status changes, so that it causes no needless write.
   */
  withCondition(conditions: Condition[] | undefined, condition: Condition): Condition[] {
    const all = conditions ?? [];
    const previous = all.find((one) => one.type === condition.type);
    const since = previous?.status === condition.status ? previous.lastTransitionTime : undefined;
    const next = {
      ...condition,
      message: (condition.message ?? "").slice(0, MAX_CONDITION_MESSAGE).toWellFormed(),
      lastTransitionTime: since ?? this.now().toISOString().replace(/\.\d+/, ""),
      observedGeneration: this.#generation,
    };
    return previous ? all.map((one) => (one === previous ? next : one)) : [...all, next];
  }

  /** Takes the manifest's finalizer before every other step, or releases it after them all. */
  setFinalizer(held: boolean): void {
    plan.setFinalizer(held);
  }

  /** Reports an Event, by default about the primary. Repeats are merged. */
  event(severity: "Normal" | "Warning", reason: string, note: string, regarding?: Ref): void {
    const level = severity === "Warning" ? "warning" : "normal";
    plan.event(level, reason, note.toWellFormed(), regarding ? toRef(regarding) : null);
  }

  /** Sets a timer for the next call, which a change can bring forward. */
  requeueAfter(milliseconds: number): void {
    plan.requeueAfter(BigInt(Math.max(0, Math.ceil(milliseconds))));
  }

  /** The time, which stands still during a call. */
  now(): Date {
    return new Date(Number(context.now()));
  }

  /** Unpredictable bytes, fit for a password. To keep the first ones, use {@link applyOnce}. */
  randomBytes(length: number): Uint8Array {
    return context.randomBytes(length);
  }

  #complete<T extends KubeObject>(
    { apiVersion, kind, clusterScoped }: Kind<T>,
    draft: Draft<T>,
  ): T {
    const namespace = clusterScoped ? undefined : (draft.metadata.namespace ?? this.namespace);
    return {
      ...draft,
      apiVersion,
      kind,
      metadata: { ...draft.metadata, namespace },
    } as unknown as T;
  }
}

function toRef({ apiVersion, kind, metadata }: Ref): ObjectRef {
  return { kind: { apiVersion, kind }, namespace: metadata.namespace ?? null, name: metadata.name };
}

function toQuery(kind: Kind, { namespace, labels = {} }: Query): wire.Query {
  const tests = Object.entries(labels).map(([key, test]) => ({ key, test: toTest(test) }));
  return { kind, namespace: namespace ?? null, labels: tests };
}

function toTest(test: LabelTest): wire.LabelTest {
  if (typeof test === "string") return { tag: "one-of", val: [test] };
  if ("oneOf" in test) return { tag: "one-of", val: test.oneOf };
  if ("noneOf" in test) return { tag: "none-of", val: test.noneOf };
  return { tag: test.present ? "present" : "absent" };
}
