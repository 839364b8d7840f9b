version: 1
name: report-failure learns which write failed, and why
steps:
- apply:
  - {apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {exercise: children, names: [a]}}
  fail: {write: ConfigMap/a, reason: Invalid, message: not today, times: always}
  expect:
    failing: [Probe/p]
    objects:
      Probe/p: {status: {target: v1 ConfigMap default a, reason: Invalid, message: {$contains: not today}}}
---
version: 1
name: a call that fails writes nothing that it recorded
steps:
- apply:
  - {apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: a}, spec: {exercise: retry}}
  - {apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: b}, spec: {exercise: permanent}}
  - {apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: c}, spec: {exercise: crash}}
  expect:
    writes: []
    failing:
      Probe/a: {$contains: not yet}
      Probe/b: {$contains: not ever}
      Probe/c: {$contains: [panicked, on purpose]}
