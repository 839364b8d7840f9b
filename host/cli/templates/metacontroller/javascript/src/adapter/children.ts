/** Which objects are a parent's children, and what the hook may ask to have. */

import { type Kind, PermanentError } from "windlass";
import { type Groups, matches, select } from "./matching.ts";
import type { Controller } from "./project.ts";
import type { Cx, Json } from "./types.ts";
import type { Child } from "./updates.ts";

const DECORATOR = "metacontroller.k8s.io/decorator-controller";

interface Group {
  kind: Kind<Json>;
  strategy: Json;
  /** Cluster-scoped under a namespaced parent, so the host's mark stands in for an owner reference. */
  isTracked: boolean;
  owned: Json[];
}

/** The objects that a parent controls. The hook sees only those that `claims` accepts. */
export class Children {
  private readonly cx: Cx;
  private readonly controller: Controller;
  private readonly parent: Json;
  private readonly uid: string;
  private readonly groups: Group[];
  private readonly selector: Json;

  constructor(cx: Cx, controller: Controller, parent: Json) {
    this.cx = cx;
    this.controller = controller;
    this.parent = parent;
    this.uid = parent.metadata.uid;
    this.groups = controller.childRules.map((rule) => this.read(rule));
    if (!controller.isDecorator && this.groups.length > 0) this.selector = this.findSelector();
  }

  private read(rule: Json): Group {
    const kind = this.controller.project.kindOf(rule);
    const isTracked = kind.tracked ?? false;
    const owned = this.cx.owned(kind).filter((it) => isTracked || controllerOf(it) === this.uid);
    return { kind, strategy: rule.updateStrategy ?? {}, isTracked, owned };
  }

  private findSelector(): Json {
    if (this.controller.spec.generateSelector)
      return { matchLabels: { "controller-uid": this.uid } };
    const selector = this.parent.spec?.selector;
    if (Object.keys(selector?.matchLabels ?? {}).length || selector?.matchExpressions?.length)
      return selector;
    throw new PermanentError(
      "spec.selector needs matchLabels or matchExpressions, as the controller does not have generateSelector",
    );
  }

  claims({ metadata }: Json): boolean {
    if (!this.controller.isDecorator) return matches(this.selector, metadata.labels);
    return metadata.annotations?.[DECORATOR] === this.controller.name;
  }

  observed(): Groups {
    return this.groups.map(({ kind, owned }) => [kind, owned.filter((it) => this.claims(it))]);
  }

  /** What a composite parent adopts: the objects that match, and have no controller. */
  orphans(): Json[] {
    if (!this.selector || this.parent.metadata.deletionTimestamp) return [];
    return this.groups
      .filter((group) => !group.isTracked)
      .flatMap((group) => select(this.cx, group.kind, this.cx.namespace, this.selector))
      .filter((it) => !controllerOf(it))
      .filter(({ metadata }) => metadata.uid !== this.uid && !metadata.deletionTimestamp);
  }

  /** The hook's children in its order, each beside the live one of its name. */
  wanted(listed: Json[]): Child[] {
    const owned = new Map(this.groups.flatMap((group) => group.owned).map((it) => [id(it), it]));
    const children = new Map<string, Child>();
    for (const given of listed.filter(Boolean)) {
      const { kind, strategy } = this.groupOf(given);
      const wanted = this.complete(given, kind);
      const live = owned.get(id(wanted));
      if (live && this.controller.isDecorator && !this.claims(live)) {
        console.warn(`${kind.kind} ${live.metadata.name} is not this decorator's, and stays`);
      } else {
        const schema = this.controller.project.schemaOf(wanted);
        children.set(id(wanted), { kind, wanted, live, strategy, schema });
      }
    }
    return [...children.values()];
  }

  /** Deletes the other children, and lets go of those that have left the selector. */
  removeAllBut(wanted: Child[]): void {
    const kept = new Set(wanted.map((child) => id(child.wanted)));
    for (const { owned, isTracked } of this.groups) {
      for (const child of owned.filter((it) => !kept.has(id(it)))) {
        if (this.claims(child) || isTracked) this.cx.delete(child);
        else if (!this.controller.isDecorator) this.setOwners(child, []);
      }
    }
  }

  adopt(orphan: Json): void {
    const { apiVersion, kind, metadata } = this.parent;
    const owner = { apiVersion, kind, name: metadata.name, uid: this.uid };
    this.setOwners(orphan, [{ ...owner, controller: true, blockOwnerDeletion: true }]);
  }

  private setOwners(child: Json, added: Json[]): void {
    const others = (child.metadata.ownerReferences ?? []).filter((it: Json) => it.uid !== this.uid);
    const owners = [...others, ...added];
    this.cx.patch(child, { metadata: { ownerReferences: owners.length > 0 ? owners : null } });
  }

  private groupOf({ apiVersion, kind }: Json): Group {
    const group = this.groups.find(
      (it) => it.kind.apiVersion === apiVersion && it.kind.kind === kind,
    );
    if (group) return group;
    throw new PermanentError(
      `the hook wants a ${kind} of ${apiVersion}, which is not among the child kinds of ${this.controller.name}; add it there and to manifest.uses in controller.json`,
    );
  }

  private complete(given: Json, { kind, clusterScoped }: Kind<Json>): Json {
    const metadata = { ...given.metadata };
    if (!metadata.name) throw new PermanentError(`the hook wants a ${kind} with no metadata.name`);
    metadata.namespace = clusterScoped ? undefined : metadata.namespace || this.cx.namespace;
    if (this.controller.isDecorator) {
      metadata.annotations = { ...metadata.annotations, [DECORATOR]: this.controller.name };
    } else if (this.controller.spec.generateSelector) {
      metadata.labels = { "controller-uid": this.uid, ...metadata.labels };
    }
    const child = { ...given, metadata };
    if (this.claims(child)) return child;
    throw new PermanentError(
      `the labels of ${kind} ${metadata.name} do not match the parent's selector`,
    );
  }
}

function controllerOf({ metadata }: Json): string | undefined {
  return metadata.ownerReferences?.find((it: Json) => it.controller)?.uid;
}

function id({ apiVersion, kind, metadata }: Json): string {
  return JSON.stringify([apiVersion, kind, metadata.namespace, metadata.name]);
}
