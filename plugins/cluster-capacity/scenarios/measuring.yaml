version: 1
name: the example is measured from its member's ready Nodes, and the sleeping cluster is left alone
members: {on-premises: null}
steps:
- apply: [../examples]
  in:
    on-premises:
      apply:
      - fixtures/node.yaml
      - fixtures/load.yaml
      - {apiVersion: v1, kind: Node, metadata: {name: big}, status: {capacity: {pods: 1k}, allocatable: {pods: 1k}, conditions: [{type: Ready, status: "True"}]}}
      - {apiVersion: v1, kind: Node, metadata: {name: lost}, status: {capacity: {pods: "50"}, allocatable: {pods: "50"}, conditions: [{type: Ready, status: Unknown}]}}
  expect:
    writes: [update Cluster/on-premises, status Cluster/on-premises]
    objects:
      Cluster/on-premises:
        metadata:
          annotations:
            n6s.io/cluster.capacity.total-capacity-pods: "1010"
            n6s.io/cluster.capacity.allocatable-pods: "1009"
            n6s.io/cluster.capacity.used-pods: "2"
            n6s.io/cluster.capacity.used-system-pods: "1"
        status:
          conditions: [{type: Ready, status: "True", reason: MemberReady}]
          deployments: {$exact: [{namespace: default, name: web, replicas: 1}]}
      Cluster/cloud: {status: null}
---
version: 1
name: only a change to a figure is written
members: {eu: null}
steps:
- apply: [fixtures/eu.yaml]
  in: {eu: {apply: [fixtures/node.yaml, fixtures/load.yaml]}}
- name: a Pod starts, and a Node sends a heartbeat
  in:
    eu:
      patch:
        Pod/web-1: {status: {phase: Running}}
        Node/n1: {status: {conditions: [{type: Ready, status: "True", lastHeartbeatTime: "2026-01-01T00:00:10Z"}]}}
  expect: {writes: []}
- restart: true
  advance: 1h
  expect: {writes: []}
- name: a new Pod counts as a replica before it counts as used, though its Deployment's status lags
  in:
    eu:
      apply:
      - {apiVersion: v1, kind: Pod, metadata: {name: web-2, labels: {app: web}}, spec: {containers: [{name: app, image: "app:1"}]}}
  expect:
    writes: [status Cluster/eu, update Cluster/eu]
    objects:
      Cluster/eu:
        metadata: {annotations: {n6s.io/cluster.capacity.used-pods: "3"}}
        status: {deployments: [{name: web, replicas: 2}]}
- name: a Pod that has ended takes no room
  in: {eu: {patch: {Pod/kube-system/dns: {status: {phase: Succeeded}}}}}
  expect:
    writes: [update Cluster/eu]
    objects:
      Cluster/eu:
        metadata:
          annotations: {n6s.io/cluster.capacity.used-pods: "2", n6s.io/cluster.capacity.used-system-pods: "0"}
---
version: 1
name: the system namespaces are a setting, and the rest of the status is kept
settings: {systemNamespaces: [kube-system, default]}
members: {eu: null}
steps:
- apply: [fixtures/eu.yaml]
  patch:
    Cluster/eu: {status: {region: west, conditions: [{type: Audited, status: "True", lastProbeTime: "2025-12-01T00:00:00Z"}]}}
  in: {eu: {apply: [fixtures/node.yaml, fixtures/load.yaml]}}
  expect:
    objects:
      Cluster/eu:
        metadata: {annotations: {n6s.io/cluster.capacity.used-system-pods: "2"}}
        status: {region: west, conditions: [{type: Audited, lastProbeTime: "2025-12-01T00:00:00Z"}, {type: Ready}]}
- settings: {systemNamespaces: ["kube-*"]}
  expect: {rejected: {$contains: patterns are not supported}}
