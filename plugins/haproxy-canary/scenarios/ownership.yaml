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
name: the original controller's proxy is taken over in place, its Service before its pods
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
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: k-haproxy
      ownerReferences: [{apiVersion: kanary.k8s.io/v1, kind: Kanary, name: k, controller: true}]
    spec:
      selector: {matchLabels: {proxy: k-haproxy}}
      template:
        metadata: {labels: {proxy: k-haproxy}}
        spec:
          volumes: [{name: ha-cfg, configMap: {name: k-config}}]
          containers:
          - name: haproxy
            image: old-haproxy
            ports: [{name: http, containerPort: 80}, {name: monitor, containerPort: 9000}]
            volumeMounts: [{name: ha-cfg, mountPath: /usr/local/etc/haproxy, readOnly: true}]
          - {name: metrics-sidecar, image: old-exporter, ports: [{name: metrics, containerPort: 9101}]}
  expect:
    writes: [update ConfigMap/k-config, update Service/app, update Deployment/k-haproxy, status Kanary/k]
    objects:
      Deployment/k-haproxy:
        spec:
          template:
            spec:
              containers:
                $unordered:
                - {name: haproxy, image: "haproxy:3.2", ports: {$unordered: [{name: http, containerPort: 8080}, {name: metrics}]}}
      ConfigMap/k-config: {data: {haproxy.cfg: {$contains: r0-a-0}}}
      Service/app: {spec: {ports: {$unordered: [{port: 80, targetPort: http}]}}}
      Kanary/k: {status: {conditions: [{type: Ready, reason: ProxyNotReady}]}}
