version: 1
name: each primary kind reaches its own handler, and its gauges go with it
settings: {greeting: wide}
steps:
- apply:
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: p, labels: {probe: "yes"}}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: unselected}}
  - {apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {exercise: index, names: [n1]}}
  expect:
    writes: [status Probe/p]
    gauges:
    - {name: accounts, labels: {kind: ServiceAccount, namespace: default, name: p}, value: 1}
    - {name: pods, labels: {kind: Probe, namespace: default, name: p, node: n1}, value: 0}
- delete: Probe/p
  expect:
    gauges: [{name: accounts, value: 1}]
- patch: {ServiceAccount/p: {metadata: {labels: {probe: "no"}}}}
  expect:
    gauges: []
---
version: 1
name: a primary's own finalizer takes the place of an inherited one
settings: {greeting: wide}
steps:
- apply:
  - apiVersion: conformance.windlass.dev/v1
    kind: Probe
    metadata: {name: p, finalizers: [example.com/earlier]}
    spec: {exercise: finalize, hold: true}
  expect:
    objects: {Probe/p: {metadata: {finalizers: [example.com/probe]}}}
- delete: Probe/p
  expect:
    objects: {Probe/p: {metadata: {finalizers: [example.com/probe]}}}
- patch: {Probe/p: {spec: {hold: false}}}
  expect: {absent: [Probe/p]}
---
version: 1
name: report-failure is routed by kind too
settings: {greeting: wide}
steps:
- apply:
  - {apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {exercise: generate}}
  fail: {write: Secret/generated, reason: Invalid, times: always}
  expect:
    failing: [Probe/p]
    objects:
      Probe/p: {status: {target: v1 Secret default generated, reason: Invalid}}
