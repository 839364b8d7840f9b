version: 1
name: load is evened out within a priority, as the original planner does it
steps:
- apply: [fixtures/green-and-red.yaml]
  expect:
    writes: [update Deployment/green, update Deployment/red]
    objects:
      Deployment/green:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"c1":{"MinReplicas":3,"MaxReplicas":3,"Weight":1},"c2":{"MinReplicas":17,"MaxReplicas":17,"Weight":1}}}'
      Deployment/red:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"c2":{"MinReplicas":10,"MaxReplicas":10,"Weight":1}}}'
    requeue: none
- restart: true
  expect: {writes: []}
---
version: 1
name: replicas spill to the next priority, leaving room for a rollout
steps:
- apply: [fixtures/a.yaml, fixtures/b.yaml, fixtures/web.yaml]
  patch:
    Deployment/web: {spec: {replicas: 12}}
    Cluster/b: {metadata: {annotations: {n6s.io/cluster.priority: "2", n6s.io/cluster.capacity.total-capacity-pods: "20"}}}
  expect:
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":9,"MaxReplicas":9,"Weight":1},"b":{"MinReplicas":3,"MaxReplicas":3,"Weight":1}}}'
    requeue: none
- patch:
    Deployment/web: {spec: {strategy: {rollingUpdate: {maxSurge: 25%}}}}
  expect:
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":8,"MaxReplicas":8,"Weight":1},"b":{"MinReplicas":4,"MaxReplicas":4,"Weight":1}}}'
- patch:
    Deployment/web: {spec: {strategy: {type: Recreate, rollingUpdate: null}}}
  expect:
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":10,"MaxReplicas":10,"Weight":1},"b":{"MinReplicas":2,"MaxReplicas":2,"Weight":1}}}'
---
version: 1
name: equal clusters fill in name order, an unreadable priority is 1, and 0 is better
steps:
- apply: [fixtures/a.yaml, fixtures/b.yaml, fixtures/web.yaml]
  expect:
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":3,"MaxReplicas":3,"Weight":1},"b":{"MinReplicas":2,"MaxReplicas":2,"Weight":1}}}'
- patch:
    Cluster/a: {metadata: {annotations: {n6s.io/cluster.priority: high}}}
  expect:
    writes: []
    events: [{regarding: Cluster/a, type: Warning, reason: InvalidAnnotation, note: {$contains: n6s.io/cluster.priority}}]
- patch:
    Cluster/a: {metadata: {annotations: {n6s.io/cluster.priority: "0"}}}
  expect:
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":5,"MaxReplicas":5,"Weight":1}}}'
---
version: 1
name: namesakes in two namespaces get their own shares
steps:
- apply: [fixtures/a.yaml, fixtures/namesakes.yaml]
  expect:
    objects:
      Deployment/n1/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":2,"MaxReplicas":2,"Weight":1}}}'
      Deployment/n2/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":3,"MaxReplicas":3,"Weight":1}}}'
---
version: 1
name: a scaling cluster pauses planning, and an unknown state does not
steps:
- apply: [fixtures/a.yaml, fixtures/web.yaml]
  patch:
    Cluster/a: {metadata: {annotations: {n6s.io/cluster.lifecycle.state: pending-up}}}
  expect: {writes: [], requeue: 10s}
- patch:
    Cluster/a: {metadata: {annotations: {n6s.io/cluster.lifecycle.state: pending-down}}}
  expect: {writes: [], requeue: 10s}
- patch:
    Cluster/a: {metadata: {annotations: {n6s.io/cluster.lifecycle.state: scaling-up}}}
  expect: {writes: [], requeue: 10s}
- patch:
    Cluster/a: {metadata: {annotations: {n6s.io/cluster.lifecycle.state: scaling-down}}}
  expect: {writes: [], requeue: 10s}
- patch:
    Cluster/a: {metadata: {annotations: {n6s.io/cluster.lifecycle.state: junk}}}
  expect:
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":5,"MaxReplicas":5,"Weight":1}}}'
    requeue: none
- patch:
    Cluster/a: {metadata: {annotations: {n6s.io/cluster.lifecycle.state: null}}}
    Deployment/web: {metadata: {annotations: {federation.kubernetes.io/deployment-preferences: null}}}
  expect:
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":5,"MaxReplicas":5,"Weight":1}}}'
    requeue: none
---
version: 1
name: an unreadable capacity pauses planning, and an event names it
steps:
- apply: [fixtures/a.yaml, fixtures/web.yaml]
  patch:
    Cluster/a: {metadata: {annotations: {n6s.io/cluster.capacity.total-capacity-pods: "2147483648"}}}
  expect:
    writes: []
    requeue: 10s
    events: [{regarding: Cluster/a, type: Warning, reason: InvalidAnnotation, note: {$contains: total-capacity-pods}}]
---
version: 1
name: a leaving cluster gives up its replicas, but the last one does not empty the plan
steps:
- apply: [fixtures/a.yaml, fixtures/b.yaml, fixtures/web.yaml]
- patch:
    Cluster/a: {metadata: {annotations: {n6s.io/cluster.lifecycle.state: pending-shutdown}}}
  expect:
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"b":{"MinReplicas":5,"MaxReplicas":5,"Weight":1}}}'
- delete: Cluster/b
  expect: {writes: []}
---
version: 1
name: a terminating Deployment takes no room, and one without the label is not touched
steps:
- apply: [fixtures/a.yaml, fixtures/x-and-y.yaml, fixtures/web.yaml]
  patch:
    Deployment/x: {metadata: {finalizers: [example.com/teardown]}}
    Deployment/web: {metadata: {labels: null}}
  delete: Deployment/x
  expect:
    writes: [update Deployment/y]
    objects:
      Deployment/y:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":6,"MaxReplicas":6,"Weight":1}}}'
---
version: 1
name: a Deployment that cannot be written leaves the next one its plan
steps:
- apply: [fixtures/a.yaml, fixtures/x-and-y.yaml]
  fail: {write: Deployment/x, reason: Forbidden, times: always}
  expect:
    objects:
      Deployment/y:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":4,"MaxReplicas":4,"Weight":1}}}'
    failing: [cluster]
---
version: 1
name: the example is planned once its cluster is ready, and wakes the other when it outgrows it
steps:
- apply: [../examples]
  status:
    Cluster/on-premises: {conditions: [{type: Ready, status: "True"}], deployments: []}
  expect:
    objects:
      Deployment/storefront:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"on-premises":{"MinReplicas":12,"MaxReplicas":12,"Weight":1}}}'
- patch:
    Deployment/storefront: {spec: {replicas: 30}}
  expect:
    objects:
      Deployment/storefront:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"on-premises":{"MinReplicas":19,"MaxReplicas":19,"Weight":1}}}'
      Cluster/cloud: {metadata: {annotations: {n6s.io/cluster.lifecycle.state: pending-provision}}}
---
version: 1
name: a terminating cluster gets no replicas
steps:
- apply: [fixtures/a.yaml, fixtures/b.yaml, fixtures/web.yaml]
  patch:
    Cluster/a: {metadata: {finalizers: [example.com/teardown]}}
  delete: Cluster/a
  expect:
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"b":{"MinReplicas":5,"MaxReplicas":5,"Weight":1}}}'
---
version: 1
name: a cluster is ready if any Ready condition is true, and other types do not count
steps:
- apply: [fixtures/a.yaml, fixtures/b.yaml, fixtures/web.yaml]
  patch:
    Cluster/a: {status: {conditions: [{type: Ready, status: "False"}, {type: Ready, status: "True"}]}}
    Cluster/b: {status: {conditions: [{type: Reachable, status: "True"}]}}
  expect:
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":5,"MaxReplicas":5,"Weight":1}}}'
---
version: 1
name: planning waits for allocatable-pods, whatever its value
steps:
- apply: [fixtures/a.yaml, fixtures/web.yaml]
  patch:
    Cluster/a: {metadata: {annotations: {n6s.io/cluster.capacity.allocatable-pods: null}}}
  expect: {writes: [], requeue: 10s}
- patch:
    Cluster/a: {metadata: {annotations: {n6s.io/cluster.capacity.allocatable-pods: "0"}}}
  expect:
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":5,"MaxReplicas":5,"Weight":1}}}'
- name: no replicas is an empty plan
  patch:
    Deployment/web: {spec: {replicas: 0}}
  expect:
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{}}'
