# Every key and operator of scenario format 1. It is frozen: add a file for a new format, and edit none.
version: 1
name: a scenario of format 1
crds: [../../crds]
settings: {greeting: aGk=}
namespaces: [shop]
limits: {timeMillis: 30000}
clock: 2026-01-01T00:00:00Z
namespace: shop
faults: [crash, fail, lost, conflict, lag]
steps:
- name: patterns
  apply:
  - {apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {exercise: children, names: [a, b]}}
  expect:
    writes: {$unordered: [create ConfigMap/a, create ConfigMap/b, status Probe/p]}
    requeue: none
    objects:
      ConfigMap/a:
        metadata: {uid: {$capture: uid}, deletionTimestamp: null, ownerReferences: [{name: p}]}
        data: {$exact: {greeting: {$base64: hi}}}
      ConfigMap/shop/b:
        data:
          greeting:
            $any: true
            $not: hello
            $contains: Gk
            $matches: ^a
            $sha256: 96e3186af2815065fbc894de1bdadda7830527fffdba6bdd709789cf0ee79a6a
      Probe.conformance.windlass.dev/p: {status: {owned: {$ordered: [a, b], $length: 2}}}
- restart: true
  expect:
    writes: []
    objects: {ConfigMap/a: {metadata: {uid: {$same: uid}}}}
- settings: {greeting: ""}
  expect: {rejected: {$contains: empty}}
- settings: {greeting: '{"n": 1}'}
  expect:
    objects: {ConfigMap/a: {data: {greeting: {$json: {"n": 1}}}}}
- swap: ../contract-1.0.0.wasm.gz
  expect: {writes: []}
- patch: {Probe/p: {spec: {names: [a]}}}
  fail: {write: ConfigMap/b, reason: Invalid, message: not today, times: always}
  expect:
    failing: {Probe/p: {$contains: not today}}
    events: [{regarding: Probe/p, type: Warning, reason: {$any: true}, note: {$contains: not today}}]
- fail: {write: ConfigMap/b, times: 0}
  advance: 10m
  expect: {absent: [ConfigMap/b]}
- status: {Probe/p: {owned: [z]}}
  expect:
    writes: [status Probe/p]
- delete: Probe/p
  expect: {absent: [Probe/p, ConfigMap/a]}
