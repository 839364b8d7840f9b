/**
 * Write a Kubernetes controller as one function, for the Windlass host.
 *
 * `src/plugin.ts` exports `reconciler`, made with {@link definePlugin}.
 */

import "./globals.ts";

export type { Condition, Context, LabelTest, Query } from "./context.ts";
export { PermanentError, RetryError } from "./errors.ts";
export type { Access, Manifest, Rule, Use } from "./manifest.ts";
export type { Draft, Kind, KubeObject, Metadata, Ref, WriteFailure } from "./objects.ts";
export { definePlugin, type Plugin } from "./plugin.ts";
