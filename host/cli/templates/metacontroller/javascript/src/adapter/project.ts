/** What controller.json says: the manifest, and the controllers as Metacontroller had them. */

import { type Kind, PermanentError, RetryError } from "windlass";
import { canonical } from "./last-applied.ts";
import { matches } from "./matching.ts";
import type { Schema } from "./schemas.ts";
import type { Hook, Json, Post } from "./types.ts";

const MAX_QUOTED = 1000;

export class Project {
  readonly manifest: Json;
  readonly post: Post;
  private readonly description: Json;
  private readonly schemas: Record<string, Schema>;

  constructor(description: Json, schemas: Record<string, Schema>, post: Post) {
    this.manifest = description.manifest;
    this.post = post;
    this.description = description;
    this.schemas = schemas;
  }

  /** The manifest's entry for the `apiVersion` and `resource` of a rule. */
  kindOf({ apiVersion, resource }: Json): Kind<Json> & { access: string[]; tracked?: boolean } {
    const uses = [...this.manifest.primaries, ...this.manifest.uses];
    const use = uses.find((it) => it.apiVersion === apiVersion && it.plural === resource);
    if (use) return use;
    throw new PermanentError(
      `the plugin may not see ${resource} of ${apiVersion}; add that kind to manifest.uses in controller.json, and build again`,
    );
  }

  schemaOf({ apiVersion, kind }: Json): Schema {
    return this.schemas[`${kind}.${apiVersion}`] ?? {};
  }

  controllerOf(parent: Json): Controller {
    for (const controller of this.description.controllers) {
      for (const rule of controller.spec.resources ?? [controller.spec.parentResource]) {
        const { apiVersion, kind } = this.kindOf(rule);
        if (apiVersion === parent.apiVersion && kind === parent.kind)
          return new Controller(this, controller, rule, this.description.omitFromStatus[kind]);
      }
    }
    throw new PermanentError(`no controller in controller.json has ${parent.kind} as a parent`);
  }
}

/** A CompositeController or a DecoratorController, for one kind of parent. */
export class Controller {
  readonly project: Project;
  readonly name: string;
  readonly spec: Json;
  readonly isDecorator: boolean;
  readonly childRules: Json[];
  readonly writesStatus: boolean;
  /** What Metacontroller adds to a status, and the parent's schema has no room for. */
  readonly omittedFromStatus: string[];
  private readonly object: Json;
  private readonly parentRule: Json;

  constructor(project: Project, object: Json, parentRule: Json, omittedFromStatus: string[] = []) {
    this.project = project;
    this.name = object.metadata.name;
    this.spec = object.spec;
    this.isDecorator = object.kind === "DecoratorController";
    this.childRules = this.spec[this.isDecorator ? "attachments" : "childResources"] ?? [];
    this.writesStatus = project.kindOf(parentRule).access.includes("status");
    this.omittedFromStatus = omittedFromStatus;
    this.object = object;
    this.parentRule = parentRule;
  }

  selects({ metadata }: Json): boolean {
    const { labelSelector, annotationSelector } = this.parentRule;
    return (
      matches(labelSelector, metadata.labels) && matches(annotationSelector, metadata.annotations)
    );
  }

  /** Whether the parent has the plugin's finalizer, or still Metacontroller's. */
  holds({ metadata }: Json): boolean {
    const { finalizer, inheritsFinalizers } = this.project.manifest;
    return [finalizer, ...inheritsFinalizers].some((name) => metadata.finalizers?.includes(name));
  }

  hasHook(hook: Hook): boolean {
    return Boolean(this.spec.hooks[hook]);
  }

  isV2(hook: Hook): boolean {
    return this.spec.hooks[hook].version === "v2";
  }

  call(hook: Hook, request: object): Json {
    const { webhook } = this.spec.hooks[hook];
    const path = (webhook.url ?? webhook.path).replace(/^(\w+:\/\/[^/?]*)?\/?/, "/");
    // Sorted as Metacontroller sends it, so that a hook's hash of some part stays the same.
    const sent = canonical({ controller: this.object, ...request });
    const { status, body } = this.project.post(path, sent);
    if (status !== 200) {
      const quoted = body.slice(0, MAX_QUOTED);
      throw new RetryError(`the ${hook} hook answered ${status} at ${path}: ${quoted}`);
    }
    try {
      const answer = JSON.parse(body);
      if (answer && typeof answer === "object" && !Array.isArray(answer)) return answer;
    } catch {}
    throw new RetryError(`the ${hook} hook's answer is not a JSON object`);
  }
}
