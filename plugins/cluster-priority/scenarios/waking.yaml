version: 1
name: only the best priority is woken, and a missing priority is 1
steps:
- apply: [fixtures/all-offline.yaml, fixtures/web.yaml]
  patch:
    Deployment/web: {spec: {replicas: 1}}
  expect:
    writes: [update Cluster/s]
    objects:
      Cluster/s: {metadata: {annotations: {n6s.io/cluster.lifecycle.state: pending-provision}}}
    requeue: 10s
- name: every cluster of that priority is woken
  delete: Cluster/s
  expect:
    writes: [update Cluster/p, update Cluster/q]
    objects:
      Cluster/p: {metadata: {annotations: {n6s.io/cluster.lifecycle.state: pending-provision}}}
      Cluster/q: {metadata: {annotations: {n6s.io/cluster.lifecycle.state: pending-provision}}}
    requeue: 10s
---
version: 1
name: the next priority stays asleep while a cluster starts, and is woken if it fails
steps:
- apply: [fixtures/a.yaml, fixtures/b-offline.yaml, fixtures/c-offline.yaml, fixtures/web.yaml]
  patch:
    Deployment/web: {spec: {replicas: 20}}
  expect:
    writes: [update Cluster/b, update Deployment/web]
    objects:
      Cluster/b: {metadata: {annotations: {n6s.io/cluster.lifecycle.state: pending-provision}}}
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":9,"MaxReplicas":9,"Weight":1}}}'
    requeue: 10s
- patch:
    Cluster/b: {metadata: {annotations: {n6s.io/cluster.lifecycle.state: provisioning}}}
  expect: {writes: [], requeue: 10s}
- patch:
    Cluster/b: {metadata: {annotations: {n6s.io/cluster.lifecycle.state: failed-provision}}}
  expect:
    writes: [update Cluster/c]
    objects:
      Cluster/c: {metadata: {annotations: {n6s.io/cluster.lifecycle.state: pending-provision}}}
    requeue: 10s
---
version: 1
name: replicas that already run need no more room
steps:
- apply: [fixtures/a.yaml, fixtures/b-offline.yaml, fixtures/web.yaml]
  patch:
    Deployment/web: {spec: {replicas: 9}}
    Cluster/a:
      metadata: {annotations: {n6s.io/cluster.capacity.used-pods: "10"}}
      status: {deployments: [{namespace: default, name: web, replicas: 9}]}
  expect:
    writes: [update Deployment/web]
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":9,"MaxReplicas":9,"Weight":1}}}'
    requeue: none
- name: unknown is not zero
  status:
    Cluster/a: {deployments: null}
  expect: {writes: [], requeue: 10s}
- status:
    Cluster/a: {deployments: [{namespace: default, name: web, replicas: 8}]}
  expect:
    writes: [update Cluster/b]
    requeue: 10s
---
version: 1
name: a cluster ready for 30 seconds is planned on, but its figures are not yet trusted
steps:
- apply: [fixtures/a.yaml, fixtures/b-offline.yaml, fixtures/c-offline.yaml, fixtures/web.yaml]
  patch:
    Deployment/web: {spec: {replicas: 20}}
    Cluster/a: {status: {conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-12-31T23:59:30Z"}]}}
  expect:
    writes: [update Deployment/web]
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":9,"MaxReplicas":9,"Weight":1}}}'
    requeue: 10s
- advance: 10s
  expect:
    writes: [update Cluster/b]
---
version: 1
name: a cluster ready for 31 seconds is trusted
steps:
- apply: [fixtures/a.yaml, fixtures/b-offline.yaml, fixtures/c-offline.yaml, fixtures/web.yaml]
  patch:
    Deployment/web: {spec: {replicas: 20}}
    Cluster/a: {status: {conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-12-31T23:59:29Z"}]}}
  expect:
    writes: [update Cluster/b, update Deployment/web]
    requeue: 10s
---
version: 1
name: Deployments that are short only together wake a cluster
steps:
- apply: [fixtures/a.yaml, fixtures/b-offline.yaml, fixtures/x-and-y.yaml]
  expect:
    writes: [update Cluster/b, update Deployment/x, update Deployment/y]
    objects:
      Cluster/b: {metadata: {annotations: {n6s.io/cluster.lifecycle.state: pending-provision}}}
      Deployment/x:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":4,"MaxReplicas":4,"Weight":1}}}'
      Deployment/y:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":4,"MaxReplicas":4,"Weight":1}}}'
    requeue: 10s
---
version: 1
name: an unreachable cluster in state ready counts as starting, so only its equals are woken
steps:
- apply: [fixtures/a.yaml, fixtures/b-offline.yaml, fixtures/c-offline.yaml, fixtures/web.yaml]
  patch:
    Deployment/web: {spec: {replicas: 20}}
    Cluster/b: {metadata: {annotations: {n6s.io/cluster.lifecycle.state: ready}}}
  expect: {writes: [update Deployment/web], requeue: 10s}
- patch:
    Cluster/c: {metadata: {annotations: {n6s.io/cluster.priority: "2"}}}
  expect: {writes: [update Cluster/c], requeue: 10s}
