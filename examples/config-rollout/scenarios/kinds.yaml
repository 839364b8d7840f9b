version: 1
name: StatefulSets and DaemonSets roll too, each for its own ConfigMaps
steps:
- apply: [../examples]
  expect:
    writes: {$unordered: [update Deployment/web, update StatefulSet/cache, update DaemonSet/agent]}
    objects:
      StatefulSet/cache: {spec: {template: {metadata: {annotations: {example.com/config-hash: {$capture: first}}}}}}
- patch: {ConfigMap/logging: {data: {LEVEL: debug}}}
  expect:
    writes: {$unordered: [update StatefulSet/cache, update DaemonSet/agent]}
    objects:
      StatefulSet/cache: {spec: {template: {metadata: {annotations: {example.com/config-hash: {$not: {$same: first}}}}}}}
      DaemonSet/agent: {spec: {template: {metadata: {annotations: {example.com/config-hash: {$any: true, $not: {$same: first}}}}}}}
---
version: 1
name: a gauge says how many workloads an edit of each ConfigMap would roll
steps:
- apply:
  - ../examples
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: site, namespace: elsewhere}}
  expect:
    gauges:
    - {name: config_users, labels: {namespace: default, name: site, workload: Deployment}, value: 1}
    - {name: config_users, labels: {name: logging, workload: StatefulSet}, value: 1}
    - {name: config_users, labels: {name: logging, workload: DaemonSet}, value: 1}
- name: one workload moves to another ConfigMap, one opts out and one goes
  patch:
    Deployment/web: {spec: {template: {spec: {volumes: [{name: site, configMap: {name: logging}}]}}}}
    StatefulSet/cache: {metadata: {labels: null}}
  delete: DaemonSet/agent
  expect:
    gauges: [{name: config_users, labels: {name: logging, workload: Deployment}, value: 1}]
