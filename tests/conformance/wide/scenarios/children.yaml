version: 1
name: tracked children are owned, pruned and deleted across namespaces
settings: {greeting: wide}
steps:
- apply:
  - {apiVersion: v1, kind: Namespace, metadata: {name: a}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: b}}
  - {apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {exercise: track, names: [b, a]}}
  expect:
    objects:
      ConfigMap/a/copy: {metadata: {ownerReferences: null}, data: {$exact: {from: p}}}
      Probe/p: {status: {$exact: {owned: [a/copy, b/copy]}}}
- patch: {Probe/p: {spec: {names: [b]}}}
  expect:
    absent: [ConfigMap/a/copy]
    objects: {Probe/p: {status: {$exact: {owned: [b/copy]}}}}
- name: one that can no longer be changed is made again
  patch: {ConfigMap/b/copy: {immutable: true, data: {from: elsewhere}}}
  expect:
    objects: {ConfigMap/b/copy: {immutable: null, data: {$exact: {from: p}}}}
- delete: Probe/p
  restart: true
  expect: {absent: [Probe/p, ConfigMap/b/copy]}
---
version: 1
name: children are applied in order, and the later ones are kept while an earlier one is pending
settings: {greeting: wide}
steps:
- apply: [{apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {exercise: ordered}}]
  expect:
    absent: [ConfigMap/second]
    objects:
      Deployment/first:
        spec:
          replicas: 1
          selector: {matchLabels: {app: first}}
          template: {metadata: {labels: {app: first}}, spec: {containers: [{name: app, image: "app:1"}]}}
      Probe/p:
        status:
          pending: {$matches: "^Deployment default/first: "}
          unhealthy: {$matches: "^Deployment default/first: "}
- status:
    Deployment/first:
      observedGeneration: 1
      replicas: 1
      updatedReplicas: 1
      readyReplicas: 1
      availableReplicas: 1
      conditions:
      - {type: Available, status: "True"}
      - {type: Progressing, status: "True", reason: NewReplicaSetAvailable}
  expect:
    objects:
      ConfigMap/second: {data: {$exact: {a: b}}}
      Probe/p: {status: {$exact: {pending: "", unhealthy: ""}}}
- name: the first falls ill, so the second is neither repaired nor pruned
  status: {Deployment/first: {readyReplicas: 0, availableReplicas: 0}}
  patch: {ConfigMap/second: {data: {a: drifted}}}
  expect:
    writes: [status Probe/p]
    objects:
      ConfigMap/second: {data: {a: drifted}}
      Probe/p: {status: {pending: {$contains: 0 of 1}, unhealthy: {$contains: 0 of 1}}}
---
version: 1
name: a generated value is kept, even for a successor of the primary
settings: {greeting: wide}
steps:
- apply: [{apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {exercise: generate}}]
  expect:
    objects:
      Secret/generated: {data: {password: {$base64: {$matches: "^[0-9a-f]{32}$"}, $capture: password}}}
      Probe/p: {status: {$exact: {length: 32}}}
- restart: true
  expect:
    writes: []
- delete: Probe/p
  expect:
    absent: [Probe/p]
    objects: {Secret/generated: {data: {password: {$same: password}}}}
- apply: [{apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {exercise: generate}}]
  expect:
    objects:
      Secret/generated: {data: {password: {$same: password}}}
      Probe/p: {status: {$exact: {length: 32}}}
- name: a value that a person puts there is kept as well
  patch: {Secret/generated: {data: {password: Pj4+Pz8/fg==}}}
  expect:
    objects:
      Secret/generated: {data: {password: {$base64: ">>>???~"}}}
      Probe/p: {status: {$exact: {length: 7}}}
- delete: Secret/generated
  expect:
    objects:
      Secret/generated: {data: {password: {$base64: {$matches: "^[0-9a-f]{32}$"}, $not: {$same: password}}}}
