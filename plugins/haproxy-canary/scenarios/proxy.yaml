version: 1
name: a Kanary gets a proxy, and is Synced once the proxy runs
steps:
- apply: [fixtures/myapp.yaml]
  expect:
    writes: [create ConfigMap/simple-kanary-rule-config, create Deployment/simple-kanary-rule-haproxy, create Service/myapp, status Kanary/simple-kanary-rule]
    events: []
    objects:
      ConfigMap/simple-kanary-rule-config:
        metadata: {labels: {proxy: simple-kanary-rule-haproxy}}
        data:
          $exact:
            haproxy.cfg: |
              global
                log stdout format raw local0 info
                maxconn 4096
              defaults
                mode tcp
                retries 5
                option redispatch 1
                timeout connect 5s
                timeout client 10s
                timeout server 10s
              frontend health
                mode http
                bind :8404
                monitor-uri /healthz
              frontend metrics
                mode http
                bind :9101
                http-request use-service prometheus-exporter if { path /metrics }
              frontend in
                bind :8080
                log global
                option tcplog
                option dontlognull
                option contstats
                default_backend kanary
              backend kanary
                balance roundrobin
                server r0-myapp-v1-0 10.0.0.1:8080 weight 240
                server r1-myapp-v2-0 10.0.1.1:9090 weight 60
      Deployment/simple-kanary-rule-haproxy:
        metadata: {labels: {proxy: simple-kanary-rule-haproxy}}
        spec:
          selector: {matchLabels: {proxy: simple-kanary-rule-haproxy}}
          template:
            metadata:
              labels: {proxy: simple-kanary-rule-haproxy}
              annotations: {kanary.k8s.io/config-hash: 2c31f0cf5fb88c814eb3552401161c074f56024c02e88fd99fd8b09122f80622}
            spec:
              volumes: [{name: ha-cfg, configMap: {name: simple-kanary-rule-config}}]
              terminationGracePeriodSeconds: 3605
              containers:
              - name: haproxy
                image: haproxy:3.2
                ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 9101}]
                lifecycle: {preStop: {sleep: {seconds: 5}}}
                volumeMounts: [{name: ha-cfg, mountPath: /usr/local/etc/haproxy, readOnly: true}]
                readinessProbe: {httpGet: {path: /healthz, port: 8404}}
      Service/myapp:
        metadata: {labels: {proxy: simple-kanary-rule-haproxy}}
        spec:
          type: ClusterIP
          selector: {proxy: simple-kanary-rule-haproxy}
          ports: [{protocol: TCP, port: 80, targetPort: http}]
      Kanary/simple-kanary-rule:
        status:
          observedGeneration: 1
          destinationStatus: {configName: simple-kanary-rule-config, proxyName: simple-kanary-rule-haproxy, serviceName: myapp}
          endpointStatuses:
            $exact:
            - {ServiceName: myapp-v1, Weight: 80, Ips: ["10.0.0.1:8080"]}
            - {ServiceName: myapp-v2, Weight: 20, Ips: ["10.0.1.1:9090"]}
          conditions: [{type: Ready, status: "False", reason: ProxyNotReady, message: ""}]
- status:
    Deployment/simple-kanary-rule-haproxy: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}
  expect:
    writes: [status Kanary/simple-kanary-rule]
    objects:
      Kanary/simple-kanary-rule: {status: {conditions: [{type: Ready, status: "True", reason: Synced}]}}
    events: {$unordered: [{regarding: Kanary/simple-kanary-rule, type: Normal, reason: Synced}]}
- restart: true
  expect: {writes: [], events: []}
- name: the status is not trusted, so a deleted Deployment comes back
  delete: Deployment/simple-kanary-rule-haproxy
  expect:
    writes: [create Deployment/simple-kanary-rule-haproxy, status Kanary/simple-kanary-rule]
    objects:
      Kanary/simple-kanary-rule: {status: {conditions: [{type: Ready, status: "False", reason: ProxyNotReady}]}}
---
version: 1
name: a removed pod leaves the config and rolls the proxy
steps:
- apply: [fixtures/two-routes.yaml]
- status:
    Deployment/k-haproxy: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}
  expect:
    objects:
      ConfigMap/k-config:
        data:
          haproxy.cfg:
            $matches: |-
              balance roundrobin
                server r0-a-0 10.0.0.1:8080 weight 240
                server r0-a-1 10.0.0.2:8080 weight 240
                server r1-b-0 10.0.1.1:8080 weight 120
              $
      Kanary/k: {status: {conditions: [{type: Ready, status: "True", reason: Synced}]}}
- name: the order of endpoints does not matter
  patch:
    EndpointSlice/a: {endpoints: [{addresses: [10.0.0.2]}, {addresses: [10.0.0.1]}]}
  expect: {writes: [], events: []}
- patch:
    EndpointSlice/a: {endpoints: [{addresses: [10.0.0.1]}]}
  expect:
    writes: [update ConfigMap/k-config, update Deployment/k-haproxy, status Kanary/k]
    objects:
      ConfigMap/k-config:
        data:
          haproxy.cfg:
            $matches: |-
              balance roundrobin
                server r0-a-0 10.0.0.1:8080 weight 240
                server r1-b-0 10.0.1.1:8080 weight 60
              $
      Kanary/k: {status: {conditions: [{type: Ready, status: "False", reason: ProxyNotReady}]}}
---
version: 1
name: the image setting reaches the proxy, and a scaled proxy stays scaled
steps:
- apply: [fixtures/two-routes.yaml]
- patch:
    Deployment/k-haproxy: {spec: {replicas: 3}}
  settings: {image: "haproxy:3.2-alpine"}
  expect:
    writes: [update Deployment/k-haproxy]
    objects:
      Deployment/k-haproxy: {spec: {replicas: 3, template: {spec: {containers: [{image: "haproxy:3.2-alpine"}]}}}}
- settings: {imgae: "haproxy:3.2"}
  expect:
    rejected: {$contains: imgae}
- settings: {image: ""}
  expect:
    rejected: {$contains: image}
---
version: 1
name: the example gets its proxy and waits for pods
steps:
- apply: [../examples]
  expect:
    objects:
      Service/shop: {spec: {selector: {proxy: shop-haproxy}}}
      Kanary/shop: {status: {conditions: [{type: Ready, status: "False", reason: BackendUnavailable, message: "no ready endpoints: shop-stable, shop-canary"}]}}
---
version: 1
name: a proxy is not Synced until its rollout is seen, complete and available
steps:
- apply: [fixtures/two-routes.yaml]
- name: not seen
  status:
    Deployment/k-haproxy: {replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1}
  expect:
    objects:
      Kanary/k: {status: {conditions: [{type: Ready, reason: ProxyNotReady}]}}
- name: an old pod remains
  status:
    Deployment/k-haproxy: {observedGeneration: 1, replicas: 2}
  expect:
    objects:
      Kanary/k: {status: {conditions: [{type: Ready, reason: ProxyNotReady}]}}
- name: none is available
  status:
    Deployment/k-haproxy: {replicas: 1, availableReplicas: 0}
  expect:
    objects:
      Kanary/k: {status: {conditions: [{type: Ready, reason: ProxyNotReady}]}}
- status:
    Deployment/k-haproxy: {availableReplicas: 1}
  expect:
    objects:
      Kanary/k: {status: {conditions: [{type: Ready, reason: Synced}]}}
---
version: 1
name: an edited config is put back, with no rollout
steps:
- apply: [fixtures/two-routes.yaml]
  expect:
    objects:
      ConfigMap/k-config: {data: {haproxy.cfg: {$capture: config}}}
- patch:
    ConfigMap/k-config: {data: {haproxy.cfg: edited}}
  expect:
    writes: [update ConfigMap/k-config]
    objects:
      ConfigMap/k-config: {data: {haproxy.cfg: {$same: config}}}
---
version: 1
name: the exporter can be turned off, and the time to drain can be set
steps:
- apply: [fixtures/two-routes.yaml]
- settings: {metrics: false, drainSeconds: 0}
  expect:
    writes: [update ConfigMap/k-config, update Deployment/k-haproxy]
    objects:
      ConfigMap/k-config: {data: {haproxy.cfg: {$contains: "/healthz\nfrontend in\n"}}}
      Deployment/k-haproxy:
        spec: {template: {spec: {terminationGracePeriodSeconds: 5, containers: [{ports: {$length: 1}}]}}}
- settings: {drainSeconds: -1}
  expect:
    rejected: {$contains: drainSeconds}
