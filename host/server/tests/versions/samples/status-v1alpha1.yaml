apiVersion: windlass.dev/v1alpha1
kind: PluginStatus
metadata: {namespace: default, name: sample}
status:
  observed: {uid: 6f1c2a9e-52f0-4a56-9d0e-0c6f3f6a1b11, resourceVersion: "412"}
  phase: Held
  reason: NeedsApproval
  message: it would delete 1 object (rollout.maxDeleted is 0) beyond what the active version would
  nextStep: review the changes with `windlass diff`
  conditions:
  - {type: Ready, status: "True", reason: Reconciling, message: a version is reconciling, lastTransitionTime: "2026-12-23T04:26:40Z"}
  - {type: UpToDate, status: "False", reason: NeedsApproval, message: it would delete 1 object, lastTransitionTime: "2026-12-23T04:27:40Z"}
  active:
    digest: sha256:7760fbac6f6ac53a12929d2ac95063a758ab94eb74189dddfd503f821e9f8c8d
    component: sha256:a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e
    version: first
    since: "2026-12-23T04:26:40Z"
    namespaces: [shop]
    manifest: {name: sample, version: first, uses: [{apiVersion: v1, kind: Service, plural: services, access: [read]}]}
  candidate: sha256:e7b369ba60615cb8645985191332820e0dae3e55b37e18bfa6820a921e72c9e2
  shadow:
    against: sha256:7760fbac6f6ac53a12929d2ac95063a758ab94eb74189dddfd503f821e9f8c8d
    compared: 2
    changed: 1
    deleted: 1
    broken: 0
    changes: [{object: ConfigMap shop/web, reason: delete}]
  probationEnds: "2026-12-23T04:27:50Z"
  counts: {primaries: 2, failing: 1, throttled: 0}
  failures: [{object: Thing shop/db, reason: Trap, message: "reconcile: the plugin panicked"}]
