version: 1
name: values and settings arrive exactly
settings: {number: 9007199254740993}
# After a write that fails, report-failure replaces the condition.
faults: [crash, conflict, lag]
steps:
- apply:
  - apiVersion: conformance.windlass.dev/v1
    kind: Probe
    metadata: {name: p}
    spec:
      exercise: echo
      value: &value
        integers: [3, 9007199254740993, -9223372036854775808]
        fraction: 0.1
        text: "<a&b> \\ \" \t\n é 🦀 :9007199254740993"
        nested: {empty: {}, none: [], flag: false}
  expect:
    objects:
      Probe/p:
        status:
          value: {$exact: *value}
          number: 9007199254740993
          greeting: hello
          conditions:
          - {type: Ready, status: "True", reason: Echoed, observedGeneration: 1, lastTransitionTime: "2026-01-01T00:00:00Z"}
- advance: 1h
- name: a condition that still holds keeps its time
  patch: {Probe/p: {spec: {value: 1}}}
  expect:
    objects:
      Probe/p: {status: {conditions: [{observedGeneration: 2, lastTransitionTime: "2026-01-01T00:00:00Z"}]}}
---
version: 1
name: describe rejects bad settings by name
steps:
- apply: [{apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {exercise: echo, value: 1}}]
- settings: {greeting: ""}
  expect: {rejected: {$contains: greeting must not be empty}}
- settings: {greting: hi}
  expect: {rejected: {$contains: [unknown field, greting]}}
- settings: {number: seven}
  expect: {rejected: {$contains: number}}
- settings: {greeting: ahoy}
  expect:
    objects: {Probe/p: {status: {greeting: ahoy, number: 0}}}
