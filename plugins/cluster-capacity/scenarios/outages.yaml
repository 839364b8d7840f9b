version: 1
name: an unreachable member stays ready for the grace period, and its figures then become unknown
members: {eu: null}
steps:
- apply: [fixtures/eu.yaml]
  in: {eu: {apply: [fixtures/node.yaml]}}
  expect: {objects: {Cluster/eu: {status: {deployments: []}}}}
- members: {eu: unreachable}
  advance: 30s
  expect: {writes: []}
- name: a short outage leaves no trace
  members: {eu: ready}
  advance: 1m
  expect: {writes: []}
- members: {eu: unreachable}
  advance: 39s
  expect: {writes: []}
- advance: 1s
  expect:
    writes: [status Cluster/eu, update Cluster/eu]
    objects:
      Cluster/eu:
        metadata: {annotations: {$not: {n6s.io/cluster.capacity.total-capacity-pods: {$any: true}}}}
        status: {conditions: [{type: Ready, status: "False", reason: MemberUnreachable}], deployments: null}
- restart: true
  expect: {writes: []}
- members: {eu: ready}
  expect:
    writes: [update Cluster/eu, status Cluster/eu]
    objects:
      Cluster/eu:
        metadata: {annotations: {n6s.io/cluster.capacity.total-capacity-pods: "10"}}
        status: {conditions: [{type: Ready, status: "True"}], deployments: []}
---
version: 1
name: a restart writes nothing even with no grace, and a member that is removed is not ready
settings: {graceSeconds: 0}
members: {eu: null}
steps:
- apply: [fixtures/eu.yaml]
  in: {eu: {apply: [fixtures/node.yaml]}}
- restart: true
  expect: {writes: []}
- members: {eu: removed}
  expect:
    objects:
      Cluster/eu: {status: {conditions: [{type: Ready, status: "False", reason: MemberRemoved}], deployments: null}}
---
version: 1
name: a cluster is not ready while it sleeps or has no ready Node, though its API server answers
members: {eu: null}
steps:
- apply: [fixtures/eu.yaml]
  patch: {Cluster/eu: {metadata: {annotations: {n6s.io/cluster.lifecycle.state: offline}}}}
  expect:
    objects:
      Cluster/eu:
        metadata: {annotations: {n6s.io/cluster.lifecycle.state: offline}}
        status: {conditions: [{type: Ready, status: "False", reason: MemberAsleep}]}
- patch: {Cluster/eu: {metadata: {annotations: {n6s.io/cluster.lifecycle.state: pending-provision}}}}
  expect:
    objects: {Cluster/eu: {status: {conditions: [{type: Ready, status: "False", reason: MemberHasNoReadyNodes}]}}}
- in: {eu: {apply: [fixtures/node.yaml]}}
  expect:
    objects: {Cluster/eu: {status: {conditions: [{type: Ready, status: "True"}]}}}
---
version: 1
name: a Cluster that has never had a member keeps what others wrote
members: {us: null}
steps:
- apply: [fixtures/eu.yaml]
  patch:
    Cluster/eu:
      metadata: {annotations: {n6s.io/cluster.capacity.total-capacity-pods: "25"}}
      status: {conditions: [{type: Ready, status: "True"}], deployments: []}
  advance: 1h
  expect: {writes: []}
