version: 1
name: apply, owned and prune keep children in step
steps:
- apply:
  - {apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {exercise: children, names: [b, a]}}
  expect:
    objects:
      ConfigMap/a: {metadata: {ownerReferences: [{kind: Probe, name: p}]}, data: {$exact: {greeting: hello}}}
      Probe/p: {status: {owned: [a, b]}}
- patch: {Probe/p: {spec: {names: [b]}}}
  expect:
    absent: [ConfigMap/a]
    objects: {Probe/p: {status: {owned: [b]}}}
---
version: 1
name: keep spares a child made from random bytes
steps:
- apply: [{apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {exercise: once}}]
  expect:
    objects: {ConfigMap/token: {data: {token: {$matches: "^[0-9a-f]{32}$", $capture: token}}}}
- restart: true
  expect:
    writes: []
    objects: {ConfigMap/token: {data: {token: {$same: token}}}}
- delete: ConfigMap/token
  expect:
    objects: {ConfigMap/token: {data: {token: {$any: true, $not: {$same: token}}}}}
---
version: 1
name: create, patch and delete run in the order recorded
steps:
- apply:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: patched}, data: {stays: x, goes: x}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: doomed}}
  - {apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {exercise: edit}}
  expect:
    writes: [create ConfigMap/created, update ConfigMap/patched, delete ConfigMap/doomed]
    objects:
      ConfigMap/created: {metadata: {ownerReferences: null}, data: {greeting: hello}}
      ConfigMap/patched: {data: {$exact: {stays: x, state: done}}}
    absent: [ConfigMap/doomed]
---
version: 1
name: set-finalizer holds and releases
steps:
- apply:
  - {apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {exercise: finalize, hold: true}}
- delete: Probe/p
  expect:
    objects: {Probe/p: {metadata: {finalizers: [conformance.windlass.dev/hold]}}}
- patch: {Probe/p: {spec: {hold: false}}}
  expect: {absent: [Probe/p]}
---
version: 1
name: an event is about the primary or another object
steps:
- apply: [{apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {exercise: events}}]
  expect:
    events:
    - {regarding: Probe/p, type: Normal, reason: Probed, note: all is well}
    - {regarding: Namespace/default, type: Warning, reason: Noticed, note: by a probe}
---
version: 1
name: requeue-after calls again when now says it is time
clock: 2026-01-01T00:00:00Z
steps:
- apply:
  - apiVersion: conformance.windlass.dev/v1
    kind: Probe
    metadata: {name: p}
    spec: {exercise: timer, dueMillis: 1767225690000}
  expect:
    requeue: 90s
    objects: {Probe/p: {status: {due: false}}}
- advance: 90s
  expect:
    requeue: none
    objects: {Probe/p: {status: {due: true}}}
