import type { Kind, KubeObject } from "./objects.ts";

export type Access = "read" | "own" | "create" | "patch" | "delete" | "status";

/** One kind that a plugin uses, as in `{ ...ConfigMaps, access: ["own"] }`. */
export interface Use<T extends KubeObject = KubeObject> extends Kind<T> {
  access?: Access[];
  /** A label selector that narrows the kind's watch. */
  selector?: string;
  /** Allows `create`, `patch` and `delete` outside the primary's namespace. */
  crossNamespace?: boolean;
  /** False if the primary's CRD has no status subresource. */
  statusSubresource?: boolean;
}

/** A right beyond those that follow from the kinds, such as `bind`. */
export interface Rule {
  apiGroups: string[];
  resources: string[];
  resourceNames?: string[];
  verbs: string[];
}

export interface Manifest {
  name: string;
  version: string;
  /** Without it, the plugin is called once for the whole cluster. */
  primary?: Use;
  uses?: Use[];
  /** Which reconciles, writes included, must not overlap. */
  serialize?: "object" | "namespace" | "plugin";
  /** Lets writes to other objects go on after one fails. */
  independentWrites?: boolean;
  /** The one finalizer that the plugin may hold. */
  finalizer?: string;
  resyncSeconds?: number;
  extraRules?: Rule[];
}
