version: 1
name: a Node that asks is cordoned, and loses the Pods that can run elsewhere
steps:
- apply: [fixtures/node.yaml, fixtures/staying.yaml]
  expect: {writes: [], gauges: []}
- patch: {Node/worker-1: {metadata: {labels: {example.com/drain: "true"}}}}
  expect:
    objects:
      Node/worker-1: {spec: {unschedulable: true}}
      Pod/agent: {metadata: {deletionTimestamp: null}}
      Pod/mirror: {metadata: {deletionTimestamp: null}}
      Pod/succeeded: {metadata: {deletionTimestamp: null}}
      Pod/failed: {metadata: {deletionTimestamp: null}}
      Pod/neighbour: {metadata: {deletionTimestamp: null}}
    absent: [Pod/web, Pod/shop/cart]
    events: [{regarding: Node/worker-1, type: Normal, reason: Drained}]
    gauges: [{name: drain_pods_left, labels: {name: worker-1}, value: 0}]
- name: while it asks, it stays cordoned
  patch: {Node/worker-1: {spec: {unschedulable: null}}}
  expect: {writes: [update Node/worker-1]}
- name: without the label it is left alone
  patch: {Node/worker-1: {metadata: {labels: null}, spec: {unschedulable: null}}}
  expect: {writes: [], gauges: []}
---
version: 1
name: nothing is evicted until the Node is cordoned
steps:
- apply: [fixtures/node.yaml]
  patch: {Node/worker-1: {metadata: {labels: {example.com/drain: "true"}}}}
  fail: {write: Node/worker-1}
  expect:
    writes: []
    failing: [Node/worker-1]
- advance: 1m
  expect:
    absent: [Pod/web, Pod/shop/cart]
---
version: 1
name: a Pod that is slow to stop is waited for, by name
steps:
- apply: [../examples/worker.yaml]
  patch: {Pod/web: {metadata: {finalizers: [example.com/slow]}}}
  expect:
    writes: [update Node/pretend-worker, evict Pod/web]
    events: [{regarding: Node/pretend-worker, reason: Draining, note: waiting for Pod default/web to go (1 left)}]
    gauges: [{name: drain_pods_left, value: 1}]
- patch: {Pod/web: {metadata: {finalizers: null}}}
  expect:
    events: [reason: Drained]
    gauges: [{name: drain_pods_left, value: 0}]
---
version: 1
name: a disruption budget holds up its own Pod and no other
steps:
- apply: [fixtures/node.yaml, fixtures/protected.yaml]
  patch: {Node/worker-1: {metadata: {labels: {example.com/drain: "true"}}}}
  advance: 10s
  expect:
    objects: {Pod/database: {metadata: {deletionTimestamp: null}}}
    absent: [Pod/web, Pod/shop/cart]
    failing: {Node/worker-1: {$contains: disruption budget}}
    events: [{regarding: Node/worker-1, type: Warning, reason: DrainBlocked, note: {$contains: default/database}}]
    gauges: [{name: drain_pods_left, value: 1}]
- name: a second replica becomes ready elsewhere
  status: {PodDisruptionBudget/database: {disruptionsAllowed: 1, currentHealthy: 2, expectedPods: 2}}
  advance: 5s
  expect:
    writes: [evict Pod/database]
    absent: [Pod/database]
    gauges: [{name: drain_pods_left, value: 0}]
