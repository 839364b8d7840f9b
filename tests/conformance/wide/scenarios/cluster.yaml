version: 1
name: find-by and count-by answer from an index, within the field selector
settings: {greeting: wide}
steps:
- apply:
  - {apiVersion: v1, kind: Pod, metadata: {name: b}, spec: {nodeName: n1, containers: [{name: app, image: "app:1"}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {nodeName: n1, containers: [{name: app, image: "app:1"}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: c}, spec: {nodeName: n2, containers: [{name: app, image: "app:1"}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: far, namespace: other}, spec: {nodeName: n1, containers: [{name: app, image: "app:1"}]}}
  - {apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {exercise: index, names: [n1]}}
  expect:
    objects: {Probe/p: {status: {$exact: {found: [a, b], count: 2}}}}
    gauges: [{name: pods, labels: {node: n1}, value: 2}]
- name: a match leaves the field selector
  status: {Pod/a: {phase: Failed}}
  expect:
    objects: {Probe/p: {status: {$exact: {found: [b], count: 1}}}}
    gauges: [{name: pods, labels: {node: n1}, value: 1}]
- name: a plan's gauges replace the last one's
  patch: {Probe/p: {spec: {names: [n2]}}}
  expect:
    objects: {Probe/p: {status: {$exact: {found: [c], count: 1}}}}
    gauges: [{name: pods, labels: {node: n2}, value: 1}]
---
version: 1
name: is-served follows an optional kind as its CRD comes and goes
settings: {greeting: wide}
steps:
- apply: [{apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {exercise: served}}]
  expect:
    objects: {Probe/p: {status: {$exact: {served: false, count: 0}}}}
- apply: [fixtures/extras.yaml]
  expect:
    objects: {Probe/p: {status: {$exact: {served: true, count: 0}}}}
- apply: [{apiVersion: extras.example.com/v1, kind: Extra, metadata: {name: e}}]
  expect:
    objects: {Probe/p: {status: {$exact: {served: true, count: 1}}}}
- delete: CustomResourceDefinition/extras.extras.example.com
  expect:
    objects: {Probe/p: {status: {$exact: {served: false, count: 0}}}}
