/** One pass over a parent: asks the hook, and records what Metacontroller would write. */

import { Children } from "./children.ts";
import { withRecord } from "./last-applied.ts";
import { grouped } from "./matching.ts";
import type { Controller } from "./project.ts";
import { related } from "./related.ts";
import { lacksRequired, member } from "./schemas.ts";
import type { Cx, Hook, Json } from "./types.ts";
import { type Child, isRolling, nameOf, planUpdates, statusDueIn } from "./updates.ts";

export function reconcile(cx: Cx, controller: Controller, parent: Json): void {
  const hook = hookFor(controller, parent);
  cx.setFinalizer(hook !== undefined && controller.hasHook("finalize"));
  if (!hook) return;
  const children = new Children(cx, controller, parent);
  // Adopting leads to another pass, in which the hook sees them.
  const orphans = children.orphans();
  for (const orphan of orphans) children.adopt(orphan);
  if (orphans.length > 0) return;

  const answer = ask(cx, controller, parent, hook, children);
  const wanted = children.wanted(answer[childrenKey(controller)] ?? []);
  const updates = planUpdates(wanted);
  const isFinalized = hook === "finalize" && answer.finalized === true;
  // The garbage collector sees to the children of a parent that is about to go.
  if (!(isFinalized && parent.metadata.deletionTimestamp)) {
    children.removeAllBut(wanted);
    for (const child of updates.remove) cx.delete(child.live);
    for (const child of updates.apply) cx.apply(child.kind, withRecord(child.wanted));
  }
  const marks = ["labels", "annotations"].filter((key) => Object.keys(answer[key] ?? {}).length);
  if (marks.length > 0 && controller.isDecorator)
    cx.patch(parent, { metadata: Object.fromEntries(marks.map((key) => [key, answer[key]])) });
  const status = statusFrom(controller, parent, answer, updates.condition);
  const wait = setStatus(cx, controller, parent, status, wanted);
  if (isFinalized) cx.setFinalizer(false);
  const delays = [wait, answer.resyncAfterSeconds].filter((it) => it > 0);
  if (delays.length > 0) cx.requeueAfter(Math.min(...delays) * 1000);
}

/** Metacontroller writes the status even if it could not write a child. */
export function reportStatus(cx: Cx, controller: Controller, parent: Json): void {
  const hook = hookFor(controller, parent);
  if (!hook) return;
  const children = new Children(cx, controller, parent);
  const answer = ask(cx, controller, parent, hook, children);
  const wanted = children.wanted(answer[childrenKey(controller)] ?? []);
  const status = statusFrom(controller, parent, answer, planUpdates(wanted).condition);
  setStatus(cx, controller, parent, status, wanted);
}

function hookFor(controller: Controller, parent: Json): Hook | undefined {
  if (controller.selects(parent) && !parent.metadata.deletionTimestamp) return "sync";
  return controller.hasHook("finalize") && controller.holds(parent) ? "finalize" : undefined;
}

function childrenKey(controller: Controller): string {
  return controller.isDecorator ? "attachments" : "children";
}

function ask(cx: Cx, controller: Controller, parent: Json, hook: Hook, children: Children): Json {
  const home = controller.isV2(hook) ? undefined : cx.namespace;
  return controller.call(hook, {
    [controller.isDecorator ? "object" : "parent"]: parent,
    [childrenKey(controller)]: grouped(children.observed(), home),
    related: grouped(related(cx, controller, parent), home),
    finalizing: hook === "finalize",
  });
}

function statusFrom(controller: Controller, parent: Json, { status }: Json, updated: Json): Json {
  const added: Json = {};
  if (!controller.isDecorator) {
    added.observedGeneration = parent.metadata.generation;
    if (controller.childRules.some((rule) => isRolling(rule.updateStrategy))) {
      const others = (status?.conditions ?? []).filter((it: Json) => it.type !== updated.type);
      added.conditions = [...others, updated];
    }
  }
  for (const key of controller.omittedFromStatus) delete added[key];
  return status || Object.keys(added).length > 0 ? { ...status, ...added } : undefined;
}

/** Returns the seconds for which it holds the status back, or 0. */
function setStatus(cx: Cx, controller: Controller, parent: Json, status: Json, wanted: Child[]) {
  if (!status || !controller.writesStatus) return 0;
  const schema = member(controller.project.schemaOf(parent), "status") ?? {};
  // A hook that copies its children's status has nothing to copy yet. Their change calls it again.
  const late = lacksRequired(schema, status) && wanted.find((it) => statusDueIn(it, cx.now()) > 0);
  if (late) {
    console.log(`the status lacks a required field, and waits for that of ${nameOf(late)}`);
    return statusDueIn(late, cx.now());
  }
  cx.setStatus(status);
  return 0;
}
