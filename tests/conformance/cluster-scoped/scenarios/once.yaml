version: 1
name: children made once are told apart by namespace
settings: {greeting: cluster}
steps:
- apply:
  - {apiVersion: v1, kind: Namespace, metadata: {name: a}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: b}}
  - {apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {exercise: spread, names: [a]}}
  expect:
    writes: [create ConfigMap/a/token]
- patch: {Probe/p: {spec: {names: [a, b]}}}
  expect:
    writes: [create ConfigMap/b/token]
- patch: {Probe/p: {spec: {names: [b]}}}
  expect:
    writes: [delete ConfigMap/a/token]
