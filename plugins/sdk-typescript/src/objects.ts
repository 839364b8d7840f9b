/** A Kubernetes kind. `T` is the type of its objects, and needs only the fields that you use. */
export interface Kind<T extends KubeObject = KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  clusterScoped?: boolean;
  /** Never set: it only carries `T`. */
  readonly objectType?: T;
}

export interface Metadata {
  name: string;
  generateName?: string;
  namespace?: string;
  uid?: string;
  generation?: number;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: {
    apiVersion: string;
    kind: string;
    name: string;
    uid: string;
    controller?: boolean;
  }[];
  creationTimestamp?: string;
  deletionTimestamp?: string;
}

/** An integer that a `number` cannot hold exactly is read, and may be written, as a `bigint`. */
export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
}

/** An object to write. Its namespace is the primary's unless it names one. */
export type Draft<T extends KubeObject> = Omit<T, keyof KubeObject> & {
  metadata: Partial<Metadata>;
};

/** Names one object. Every object is also a reference to itself. */
export interface Ref {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string | undefined };
}

export interface WriteFailure {
  target: Ref;
  /** `NameConflict` if the host refused it, or else whatever the server said, like `Invalid`. */
  reason: string;
  message: string;
}
