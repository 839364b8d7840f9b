version: 1
name: a new destination is made before the old one goes, with no rollout
steps:
- apply: [fixtures/myapp.yaml]
- status:
    Deployment/simple-kanary-rule-haproxy: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}
- patch:
    Kanary/simple-kanary-rule: {spec: {destination: shop}}
  expect:
    writes: [create Service/shop, delete Service/myapp, status Kanary/simple-kanary-rule]
    objects:
      Kanary/simple-kanary-rule: {status: {destinationStatus: {serviceName: shop}, conditions: [{type: Ready, status: "True"}]}}
    absent: [Service/myapp]
---
version: 1
name: someone else's Service is not taken as the destination until they offer it
steps:
- apply:
  - fixtures/myapp.yaml
  - {apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {ports: [{port: 80}]}}
- patch:
    Kanary/simple-kanary-rule: {spec: {destination: shop}}
  expect:
    writes: [status Kanary/simple-kanary-rule]
    objects:
      Kanary/simple-kanary-rule: {status: {conditions: [{type: Ready, status: "False", reason: NameConflict, message: {$contains: shop}}]}}
      Service/myapp: {}
    events: {$unordered: [{regarding: Kanary/simple-kanary-rule, type: Warning, reason: NameConflict}]}
- patch:
    Service/shop: {metadata: {annotations: {windlass.dev/adopt: "true"}}}
  expect:
    objects:
      Service/shop: {spec: {selector: {proxy: simple-kanary-rule-haproxy}}}
    absent: [Service/myapp]
---
version: 1
name: someone else's Deployment blocks the proxy until it is gone
steps:
- apply:
  - fixtures/myapp.yaml
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: simple-kanary-rule-haproxy}
    spec:
      selector: {matchLabels: {app: other}}
      template:
        metadata: {labels: {app: other}}
        spec: {containers: [{name: other, image: "nginx:1.27"}]}
  expect:
    writes: [create ConfigMap/simple-kanary-rule-config, status Kanary/simple-kanary-rule]
    objects:
      Kanary/simple-kanary-rule: {status: {conditions: [{type: Ready, status: "False", reason: NameConflict, message: {$contains: simple-kanary-rule-haproxy}}]}}
    failing: [Kanary/simple-kanary-rule]
    events: {$unordered: [{regarding: Kanary/simple-kanary-rule, type: Warning}]}
- advance: 10s
  expect:
    writes: []
    failing: [Kanary/simple-kanary-rule]
- delete: Deployment/simple-kanary-rule-haproxy
  advance: 10m
  expect:
    writes: [create Deployment/simple-kanary-rule-haproxy, create Service/myapp, status Kanary/simple-kanary-rule]
    objects:
      Kanary/simple-kanary-rule: {status: {conditions: [{type: Ready, status: "False", reason: ProxyNotReady}]}}
---
version: 1
name: a refused write shows in Ready until the retry succeeds
steps:
- apply: [fixtures/myapp.yaml]
  fail: {write: Service/myapp, reason: Forbidden, message: exceeded quota, times: always}
  expect:
    objects:
      Kanary/simple-kanary-rule: {status: {conditions: [{type: Ready, status: "False", reason: UpdateFailed, message: {$contains: exceeded quota}}]}}
    failing: [Kanary/simple-kanary-rule]
- fail: {write: Service/myapp, times: 0}
  advance: 10m
  expect:
    objects:
      Kanary/simple-kanary-rule: {status: {conditions: [{type: Ready, status: "False", reason: ProxyNotReady}]}}
---
version: 1
name: the ConfigMap and Service that an earlier controller left are taken over
steps:
- apply:
  - fixtures/two-routes.yaml
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: k-config
      ownerReferences: [{apiVersion: kanary.k8s.io/v1, kind: Kanary, name: k, controller: true}]
    data: {haproxy.cfg: old}
  - apiVersion: v1
    kind: Service
    metadata:
      name: app
      ownerReferences: [{apiVersion: kanary.k8s.io/v1, kind: Kanary, name: k, controller: true}]
    spec: {selector: {proxy: k-haproxy}, ports: [{port: 80, targetPort: 80}]}
  expect:
    objects:
      ConfigMap/k-config: {data: {haproxy.cfg: {$contains: r0-a-0}}}
      Service/app: {spec: {ports: {$unordered: [{port: 80, targetPort: 8080}]}}}
      Kanary/k: {status: {conditions: [{type: Ready, reason: ProxyNotReady}]}}
