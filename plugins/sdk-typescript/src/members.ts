import members from "windlass:reconcile/members@1.1.0";

/**
 * `connecting` lasts a moment after a start or a new credential, so change nothing because of it.
 * `refused` needs a person to fix the member's kubeconfig, rights or kinds.
 */
export type MemberState = "ready" | "connecting" | "unreachable" | "refused";

/** Another cluster. To read or write there, pass its name to `Context.member`. */
export interface Member {
  name: string;
  /** Those of its Secret. */
  labels: Record<string, string>;
  state: MemberState;
  /** Why it is not ready; empty if it is. */
  message: string;
  /** When it became ready, or ceased to be. Never before this version started. */
  since: Date;
}

export function listMembers(): Member[] {
  return members.all().map(({ labels, since, ...rest }) => ({
    ...rest,
    labels: Object.fromEntries(labels),
    since: new Date(Number(since)),
  }));
}

export function whyUnavailable(member: string): string | undefined {
  const reason = members.switchTo(member);
  members.switchTo(null);
  return reason ?? undefined;
}

/** Aims one exchange with the host at a member. Between exchanges, the aim is always the hub. */
export function inMember<T>(member: string, exchange: () => T): T {
  members.switchTo(member);
  try {
    return exchange();
  } finally {
    members.switchTo(null);
  }
}
