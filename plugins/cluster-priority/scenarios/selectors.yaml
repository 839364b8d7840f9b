version: 1
name: a selector's requirements must all match
steps:
- apply: [fixtures/a.yaml, fixtures/web.yaml]
  patch:
    Cluster/a: {metadata: {labels: {location: europe, environment: prod, version: "15"}}}
- patch:
    Deployment/web:
      metadata:
        annotations:
          federation.alpha.kubernetes.io/cluster-selector: '[{"key": "location", "operator": "in", "values": ["europe"]}, {"key": "environment", "operator": "==", "values": ["test"]}]'
  expect:
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{}}'
- patch:
    Deployment/web:
      metadata:
        annotations:
          federation.alpha.kubernetes.io/cluster-selector: '[{"key": "location", "operator": "in", "values": ["europe"]}]'
  expect:
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":5,"MaxReplicas":5,"Weight":1}}}'
- patch:
    Deployment/web:
      metadata:
        annotations:
          federation.alpha.kubernetes.io/cluster-selector: '[{"key": "version", "operator": ">", "values": ["15"]}]'
  expect:
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{}}'
- patch:
    Deployment/web:
      metadata:
        annotations:
          federation.alpha.kubernetes.io/cluster-selector: '[{"key": "version", "operator": ">", "values": ["14"]}]'
  expect:
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":5,"MaxReplicas":5,"Weight":1}}}'
- patch:
    Deployment/web:
      metadata:
        annotations:
          federation.alpha.kubernetes.io/cluster-selector: '[{"key": "location", "operator": "in", "values": ["europe"]}, {"key": "environment", "operator": "==", "values": ["prod"]}]'
  expect:
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":5,"MaxReplicas":5,"Weight":1}}}'
- patch:
    Deployment/web:
      metadata:
        annotations:
          federation.alpha.kubernetes.io/cluster-selector: '[{"key": "location", "operator": "!=", "values": ["usa"]}, {"key": "environment", "operator": "in", "values": ["prod"]}]'
  expect:
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":5,"MaxReplicas":5,"Weight":1}}}'
---
version: 1
name: a malformed selector gets a warning and keeps its plan, and the others carry on
steps:
- apply: [fixtures/a.yaml, fixtures/web.yaml]
- apply: [fixtures/x-and-y.yaml]
  patch:
    Deployment/web:
      metadata:
        annotations:
          federation.alpha.kubernetes.io/cluster-selector: '[{"key": "zone"'
  expect:
    writes: [update Deployment/x, update Deployment/y]
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{"a":{"MinReplicas":5,"MaxReplicas":5,"Weight":1}}}'
    events: [{regarding: Deployment/web, type: Warning, reason: InvalidSelector, note: {$contains: cluster-selector}}]
---
version: 1
name: a selector that matches nothing gives an empty plan and wakes nothing
steps:
- apply: [fixtures/a.yaml, fixtures/b-offline.yaml, fixtures/web.yaml]
  patch:
    Deployment/web:
      metadata:
        annotations:
          federation.alpha.kubernetes.io/cluster-selector: '[{"key": "zone", "operator": "in", "values": ["eu"]}]'
      spec: {replicas: 2}
  expect:
    writes: [update Deployment/web]
    objects:
      Deployment/web:
        metadata:
          annotations:
            federation.kubernetes.io/deployment-preferences: '{"Rebalance":true,"Clusters":{}}'
    requeue: none
