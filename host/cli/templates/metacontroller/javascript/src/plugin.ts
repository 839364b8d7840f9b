// Runs the Metacontroller hook in hooks/, as controller.json describes.

import { description, loaders, schemas } from "metacontroller:project";
import { definePlugin } from "windlass";
import { Project } from "./adapter/project.ts";
import { start } from "./adapter/server.ts";
import { reconcile, reportStatus } from "./adapter/sync.ts";
import type { Json } from "./adapter/types.ts";

const project = new Project(description, schemas, start(loaders, description.hook.env));

export const reconciler = definePlugin<Json, object>({
  manifest: () => project.manifest,
  reconcile: (cx, parent) => reconcile(cx, project.controllerOf(parent), parent),
  reportFailure: (cx, parent) => reportStatus(cx, project.controllerOf(parent), parent),
});
