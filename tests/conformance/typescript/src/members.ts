// The greeting `members`: a copy in each member cluster. See ../../README.md.

import {
  type Context,
  type Kind,
  type KubeObject,
  type Manifest,
  MemberUnavailableError,
} from "windlass";

const ConfigMaps: Kind<KubeObject & { data?: Record<string, string> }> = {
  apiVersion: "v1",
  kind: "ConfigMap",
  plural: "configmaps",
};

export const manifest = (probes: Kind): Manifest => ({
  name: "conformance",
  version: "1.0.0",
  primary: { ...probes, access: ["status"] },
  memberUses: [{ ...ConfigMaps, access: ["read", "own"] }],
});

export function reconcile(cx: Context): void {
  const members = cx.members().map(({ name, state, labels }) => ({
    name,
    state,
    zone: labels.zone ?? "",
    owned: copyIn(cx, name),
  }));
  cx.prune();
  cx.setStatus({ members });
}

/** Returns how many children are there. */
function copyIn(cx: Context, member: string): number {
  try {
    const there = cx.member(member);
    const text = there.get(ConfigMaps, "source")?.data?.text ?? "";
    there.apply(ConfigMaps, { metadata: { name: "copy" }, data: { member, text } });
    return there.owned(ConfigMaps).length;
  } catch (error) {
    if (error instanceof MemberUnavailableError) return 0;
    throw error;
  }
}
