/** The update methods: which children to write now, and which to delete and make anew. */

import type { Kind } from "windlass";
import { content, hasDrifted, isOutdated } from "./last-applied.ts";
import { member, type Schema, unknownFields } from "./schemas.ts";
import type { Json } from "./types.ts";

/** A controller gives a new object its first status within seconds, if it ever does. */
const FIRST_STATUS_SECONDS = 60;

export interface Child {
  kind: Kind<Json>;
  wanted: Json;
  live: Json;
  strategy: Json;
  schema: Schema;
}

export interface Updates {
  apply: Child[];
  remove: Child[];
  /** How far a rolling update has got, as Metacontroller's condition `Updated`. */
  condition: Json;
}

export function isRolling(strategy: Json): boolean {
  return ["RollingInPlace", "RollingRecreate"].includes(strategy?.method);
}

export function planUpdates(children: Child[]): Updates {
  const [apply, remove, behind, rest]: [Child[], Child[], Child[], Child[]] = [[], [], [], []];
  const replace = (it: Child) =>
    (it.strategy.method.endsWith("Recreate") && couldBeMade(it) ? remove : apply).push(it);
  for (const child of children) {
    const { live, wanted, strategy } = child;
    const method = strategy.method || "OnDelete";
    let queue = rest;
    if (!live) {
      apply.push(child);
    } else if (method === "OnDelete" || live.metadata.deletionTimestamp) {
      // It stays as it is until it has gone.
    } else if (method === "InPlace") {
      apply.push(child);
    } else if (!isOutdated(live, wanted)) {
      // One that Metacontroller made is left unwritten, since much of a Pod cannot change.
      if (wasApplied(live) || hasDrifted(live, wanted)) apply.push(child);
    } else if (method === "Recreate") {
      replace(child);
    } else {
      queue = behind;
    }
    if (isRolling(strategy)) queue.push(child);
  }

  const updates = (status: string, reason: string, message: string): Updates => ({
    apply,
    remove,
    condition: { type: "Updated", status, reason, message },
  });
  const [next] = behind;
  if (!next) return updates("True", "OnLatestRevision", "every child is up to date");
  const obstacle = rest.map(whyUnready).find(Boolean);
  if (obstacle) return updates("False", "RolloutWaiting", obstacle);
  replace(next);
  return updates("False", "RolloutProgressing", `updating ${nameOf(next)}`);
}

/** The seconds for which its first status is still worth waiting for. */
export function statusDueIn({ live, schema }: Child, now: Date): number {
  if (!live) return FIRST_STATUS_SECONDS;
  if (Object.keys(live.status ?? {}).length > 0 || !member(schema, "status")) return 0;
  const age = now.getTime() - Date.parse(live.metadata.creationTimestamp);
  return Math.max(0, FIRST_STATUS_SECONDS - age / 1000);
}

export function nameOf({ wanted }: Child): string {
  return `${wanted.kind} ${wanted.metadata.name}`;
}

/** If in doubt, an update lets the server judge, and its refusal costs no working child. */
function couldBeMade(child: Child): boolean {
  // What the live child has, a newer server has added to the kind.
  const added = unknownFields(child.schema, child.live);
  const wanted = unknownFields(child.schema, content(child.wanted));
  const unknown = wanted.find((path) => !added.includes(path));
  const fix = "if its kind has that field, add it there";
  if (unknown)
    console.warn(`${nameOf(child)} is not made anew: schemas.json lacks ${unknown}; ${fix}`);
  return !unknown;
}

function wasApplied({ metadata }: Json): boolean {
  return "windlass.dev/managed-by" in (metadata.labels ?? {});
}

/** Why a rolling update may not go on past this child. */
function whyUnready(child: Child): string | undefined {
  const { live, strategy } = child;
  if (!live || live.metadata.deletionTimestamp) return `missing child ${nameOf(child)}`;
  const seen = live.status?.observedGeneration;
  if (strategy.method === "RollingInPlace" && seen > 0 && seen < live.metadata.generation)
    return `child ${nameOf(child)} has not observed its latest spec`;
  for (const check of strategy.statusChecks?.conditions ?? []) {
    const required = Object.entries(check).filter(([, value]) => value !== null);
    const passes = (it: Json) => required.every(([key, value]) => it[key] === value);
    if (!live.status?.conditions?.some(passes))
      return `child ${nameOf(child)} failed the status check of its condition ${check.type}`;
  }
  return undefined;
}
