version: 1
name: a child is not given up for one with a field that its kind lacks
crds: [../crds.yaml]
faults: []
steps:
- apply:
  - apiVersion: hooks.example.com/v1
    kind: Survey
    metadata: {name: a}
    spec:
      children:
      - &note {apiVersion: hooks.example.com/v1, kind: Note, metadata: {name: a}, spec: {lines: [{text: one}]}}
  expect: {objects: {Note/a: {metadata: {uid: {$capture: first}}}}}
- patch: {Survey/a: {spec: {children: [{<<: *note, spec: {lines: [{text: two, constructor: x}]}}]}}}
  expect:
    failing: {Survey/a: {$contains: constructor}}
    objects: {Note/a: {metadata: {uid: {$same: first}}, spec: {lines: [{text: one}]}}}
- name: any key fits a map, and a null is no field
  patch: {Survey/a: {spec: {children: [{<<: *note, spec: {lines: [{text: two, bold: null}], tags: {any: x}}}]}}}
  advance: 1m
  expect:
    objects: {Note/a: {metadata: {uid: {$not: {$same: first}}}, spec: {lines: [{text: two}]}}}
---
version: 1
name: a status that lacks a required field waits for the children's, and no longer
crds: [../crds.yaml]
faults: []
steps:
- apply:
  - apiVersion: hooks.example.com/v1
    kind: Survey
    metadata: {name: a}
    spec:
      copyStatusOf: default/a
      children: [{apiVersion: hooks.example.com/v1, kind: Note, metadata: {name: a}}]
  expect: {objects: {Note/a: {}, Survey/a: {status: null}}}
- status: {Note/a: {readers: 0}}
  expect: {objects: {Survey/a: {status: {note: {readers: 0}}}}}
- status: {Note/a: {readers: null, phase: Unread}}
  expect: {failing: {Survey/a: {$contains: "status.note.readers: Required value"}}}
---
version: 1
name: a child that gets no status holds back the parent's for a minute, and then that fails
crds: [../crds.yaml]
faults: []
steps:
- apply:
  - apiVersion: hooks.example.com/v1
    kind: Survey
    metadata: {name: a}
    spec:
      resync: 600
      copyStatusOf: default/a
      children: [{apiVersion: hooks.example.com/v1, kind: Note, metadata: {name: a}}]
  expect: {requeue: 1m}
- advance: 59s
  expect: {objects: {Survey/a: {status: null}}}
- advance: 1s
  expect: {failing: {Survey/a: {$contains: "status.note.readers: Required value"}}}
