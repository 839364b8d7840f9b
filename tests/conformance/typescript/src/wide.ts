// The greeting `wide`: what contract 1.1.0 added. See ../../README.md.

import type { Context, Kind, KubeObject, Manifest } from "windlass";

type Loose = Kind<
  KubeObject & { spec?: object; status?: object; data?: object; stringData?: object }
>;
type Probe = KubeObject & { spec: { names?: string[] } };

export const Accounts: Kind = {
  apiVersion: "v1",
  kind: "ServiceAccount",
  plural: "serviceaccounts",
};
const ConfigMaps: Loose = { apiVersion: "v1", kind: "ConfigMap", plural: "configmaps" };
const Secrets: Loose = { apiVersion: "v1", kind: "Secret", plural: "secrets" };
const Pods: Loose = { apiVersion: "v1", kind: "Pod", plural: "pods" };
const Deployments: Loose = { apiVersion: "apps/v1", kind: "Deployment", plural: "deployments" };
const Requests: Kind = {
  apiVersion: "certificates.k8s.io/v1",
  kind: "CertificateSigningRequest",
  plural: "certificatesigningrequests",
  clusterScoped: true,
};
const Extras: Kind = { apiVersion: "extras.example.com/v1", kind: "Extra", plural: "extras" };

export const manifest = (probes: Kind): Manifest => ({
  name: "conformance",
  version: "1.0.0",
  primaries: [
    { ...probes, access: ["status"], finalizer: "example.com/probe" },
    { ...Accounts, selector: "probe=yes", fields: [] },
  ],
  inheritsFinalizers: ["example.com/earlier"],
  uses: [
    { ...ConfigMaps, access: ["own"], tracked: true, onImmutable: "recreate" },
    { ...Secrets, access: ["own"], retain: true },
    {
      ...Pods,
      access: ["read"],
      subresources: ["status", "eviction"],
      indexes: { node: "spec.nodeName" },
      fields: ["spec.nodeName"],
      fieldSelector: "status.phase!=Failed",
    },
    { ...Deployments, access: ["read", "own"], subresources: ["scale"] },
    { ...Requests, access: ["read"], crossNamespace: true, subresources: ["approval"] },
    { ...Extras, access: ["read"], optional: true },
  ],
});

/** Each returns the Probe's status. */
export const exercises: Record<string, (cx: Context, probe: Probe) => object> = {
  index(cx, { spec }) {
    const [node, here] = [spec.names?.[0] ?? "", { namespace: cx.namespace }];
    const count = cx.countBy(Pods, "node", node, here);
    cx.gauge("pods", count, { node });
    return { found: cx.findBy(Pods, "node", node, here).map((pod) => pod.metadata.name), count };
  },

  served(cx) {
    const served = cx.isServed(Extras);
    return { served, count: served ? cx.count(Extras, { namespace: cx.namespace }) : 0 };
  },

  track(cx, { metadata, spec }) {
    for (const namespace of spec.names ?? [])
      cx.apply(ConfigMaps, {
        metadata: { namespace, name: "copy" },
        data: { from: metadata.name },
      });
    cx.prune();
    const owned = cx.owned(ConfigMaps).map((copy) => copy.metadata);
    return { owned: owned.map(({ namespace, name }) => `${namespace}/${name}`) };
  },

  ordered(cx) {
    const labels = { app: "first" };
    const template = {
      metadata: { labels },
      spec: { containers: [{ name: "app", image: "app:1" }] },
    };
    const pending = cx.applyInOrder([
      cx.child(Deployments, {
        metadata: { name: "first" },
        spec: { replicas: 1, selector: { matchLabels: labels }, template },
      }),
      cx.child(ConfigMaps, { metadata: { name: "second" }, data: { a: "b" } }),
    ]);
    cx.prune();
    return { pending: pending ?? "", unhealthy: cx.whyUnhealthy(Deployments, "first") ?? "" };
  },

  generate(cx) {
    const password = cx.generateOnce(Secrets, "generated", "password", () =>
      cx.randomBytes(16).toHex(),
    );
    cx.apply(Secrets, { metadata: { name: "generated" }, stringData: { password } });
    return { length: password.length };
  },

  subresources(cx) {
    const [scaled, asked] = [cx.get(Deployments, "scaled"), cx.get(Requests, "asked")];
    const [evicted, marked] = [cx.get(Pods, "evicted"), cx.get(Pods, "marked")];
    if (scaled) cx.scale(scaled, 3);
    if (evicted) cx.evict(evicted);
    if (marked) cx.setStatusOf(marked, { ...marked.status, message: "marked" });
    if (asked) cx.setApproval(asked, true, "Conformance", "approved by the probe");
    return { done: true };
  },
};
