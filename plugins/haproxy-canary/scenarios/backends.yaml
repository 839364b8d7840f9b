version: 1
name: slices are merged, each with its own port, and sorted by number
steps:
- apply:
  - fixtures/two-routes.yaml
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata: {name: a-2, labels: {kubernetes.io/service-name: a}}
    addressType: IPv4
    ports: [{name: http, port: 8080}]
    endpoints: [{addresses: [10.0.0.10]}]
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata: {name: a-3, labels: {kubernetes.io/service-name: a}}
    addressType: IPv4
    ports: [{name: http, port: 8081}]
    endpoints: [{addresses: [10.0.0.2]}]
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata: {name: a-4, labels: {kubernetes.io/service-name: a}}
    addressType: IPv4
    ports: [{name: metrics, port: 9100}]
    endpoints: [{addresses: [10.0.0.4]}]
  patch:
    Kanary/k:
      spec:
        routes:
        - {weight: 100, backend: {serviceName: a, servicePort: http}}
    EndpointSlice/a:
      endpoints:
      - {addresses: [10.0.0.10], conditions: {ready: true}}
      - {addresses: [10.0.0.9]}
      - {addresses: [10.0.0.3], conditions: {ready: false}}
  expect:
    objects:
      ConfigMap/k-config:
        data:
          haproxy.cfg:
            $matches: |-
              balance roundrobin
                server r0-a-0 10.0.0.2:8081 weight 234
                server r0-a-1 10.0.0.9:8080 weight 233
                server r0-a-2 10.0.0.10:8080 weight 233
              $
---
version: 1
name: a dual-stack Service counts each pod once, in its first family
steps:
- apply:
  - fixtures/two-routes.yaml
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata: {name: a-v6, labels: {kubernetes.io/service-name: a}}
    addressType: IPv6
    ports: [{name: http, port: 8080}]
    endpoints: [{addresses: ["fd00::10"]}, {addresses: ["fd00::2"]}]
  patch:
    Kanary/k:
      spec:
        routes:
        - {weight: 100, backend: {serviceName: a, servicePort: http}}
    Service/a: {spec: {ipFamilyPolicy: RequireDualStack, ipFamilies: [IPv6, IPv4]}}
  expect:
    objects:
      ConfigMap/k-config:
        data:
          haproxy.cfg:
            $contains: ["bind :::8404 v4v6\n", "bind :::8080 v4v6\n", "bind :::9101 v4v6\n"]
            $matches: |-
              balance roundrobin
                server r0-a-0 \[fd00::2\]:8080 weight 250
                server r0-a-1 \[fd00::10\]:8080 weight 250
              $
---
version: 1
name: a backend with no ready pod is reported, and the others are served
steps:
- apply: [fixtures/two-routes.yaml]
  patch:
    EndpointSlice/b: {endpoints: [{addresses: [10.0.1.1], conditions: {ready: false}}]}
  expect:
    objects:
      ConfigMap/k-config:
        data:
          haproxy.cfg:
            $matches: |-
              balance roundrobin
                server r0-a-0 10.0.0.1:8080 weight 240
                server r0-a-1 10.0.0.2:8080 weight 240
              $
      Kanary/k:
        status:
          endpointStatuses: [{ServiceName: b, Weight: 20, Ips: []}]
          conditions: [{type: Ready, status: "False", reason: BackendUnavailable, message: "no ready endpoints: b"}]
    events: {$unordered: [{regarding: Kanary/k, type: Warning, reason: BackendUnavailable}]}
---
version: 1
name: a backend with no Service is reported, and the others are served
steps:
- apply: [fixtures/two-routes.yaml]
  delete: Service/b
  expect:
    objects:
      ConfigMap/k-config:
        data:
          haproxy.cfg:
            $matches: |-
              balance roundrobin
                server r0-a-0 10.0.0.1:8080 weight 240
                server r0-a-1 10.0.0.2:8080 weight 240
              $
      Kanary/k:
        status:
          endpointStatuses: [{ServiceName: b, Weight: 20, Ips: []}]
          conditions: [{type: Ready, status: "False", reason: BackendUnavailable, message: "no ready endpoints: b"}]
    events: {$unordered: [{regarding: Kanary/k, type: Warning, reason: BackendUnavailable}]}
---
version: 1
name: a port number that the Service lacks does not match its unnamed port
steps:
- apply: [fixtures/two-routes.yaml]
  patch:
    Kanary/k:
      spec:
        routes:
        - {weight: 80, backend: {serviceName: a, servicePort: http}}
        - {weight: 20, backend: {serviceName: b, servicePort: 9999}}
    Service/b: {spec: {ports: [{port: 8080}]}}
    EndpointSlice/b: {ports: [{port: 8080}]}
  expect:
    writes: [status Kanary/k]
    objects:
      Kanary/k: {status: {conditions: [{type: Ready, status: "False", reason: BackendUnavailable, message: servicePort 9999 is no TCP port or target port of Service b}]}}
    events: {$unordered: [{regarding: Kanary/k, type: Warning, reason: BackendUnavailable}]}
- patch:
    Kanary/k:
      spec:
        routes:
        - {weight: 80, backend: {serviceName: a, servicePort: http}}
        - {weight: 20, backend: {serviceName: b, servicePort: 8080}}
  expect:
    objects:
      Kanary/k: {status: {endpointStatuses: [{ServiceName: b, Ips: ["10.0.1.1:8080"]}]}}
---
version: 1
name: the original's lower-case spellings are read, and camel case wins
steps:
- apply: [fixtures/two-routes.yaml]
  patch:
    Kanary/k:
      spec:
        routes:
        - {weight: 80, backend: {servicename: a, serviceport: http}}
        - {weight: 20, backend: {serviceName: b, servicename: old, servicePort: 8080, serviceport: 1}}
  expect:
    objects:
      Kanary/k:
        status:
          endpointStatuses:
          - {ServiceName: a, Ips: {$length: 2}}
          - {ServiceName: b, Ips: {$length: 1}}
---
version: 1
name: a number picks the Service's TCP port, or else the pods'
steps:
- apply: [fixtures/two-routes.yaml]
  patch:
    Kanary/k:
      spec:
        routes:
        - {weight: 80, backend: {serviceName: a, servicePort: 53}}
        - {weight: 20, backend: {serviceName: b, servicePort: 8080}}
    Service/a: {spec: {ports: [{name: udp, port: 53, protocol: UDP}, {name: tcp, port: 53}]}}
    EndpointSlice/a: {ports: [{name: udp, port: 5301, protocol: UDP}, {name: tcp, port: 5302}]}
    Service/b: {spec: {ports: [{name: http, port: 80, targetPort: 8080}]}}
  expect:
    objects:
      Kanary/k:
        status:
          endpointStatuses:
            $exact:
            - {ServiceName: a, Weight: 80, Ips: ["10.0.0.1:5302", "10.0.0.2:5302"]}
            - {ServiceName: b, Weight: 20, Ips: ["10.0.1.1:8080"]}
- name: the pods' port may be one that the Service names
  patch:
    Service/b: {spec: {ports: [{name: http, port: 80, targetPort: web}]}}
  expect: {writes: []}
- name: the Service's port wins
  patch:
    Service/b: {spec: {ports: [{name: http, port: 80, targetPort: 8080}, {name: admin, port: 8080, targetPort: 9090}]}}
    EndpointSlice/b: {ports: [{name: http, port: 8080}, {name: admin, port: 9090}]}
  expect:
    objects:
      Kanary/k: {status: {endpointStatuses: [{ServiceName: b, Ips: ["10.0.1.1:9090"]}]}}
- name: with no pod, the port is not blamed
  patch:
    Service/b: {spec: {ports: [{name: http, port: 80, targetPort: 8080}]}}
  delete: EndpointSlice/b
  expect:
    objects:
      Kanary/k: {status: {conditions: [{type: Ready, message: "no ready endpoints: b"}]}}
- patch:
    Service/b: {spec: {ports: [{name: http, port: 80, targetPort: web}]}}
  expect: {writes: []}
---
version: 1
name: a mistyped port is named, and the config stays
steps:
- apply: [fixtures/two-routes.yaml]
- patch:
    Kanary/k: {spec: {routes: [{weight: 80, backend: {serviceName: a, servicePort: htpp}}, {weight: 20, backend: {serviceName: b, servicePort: http}}]}}
  expect:
    writes: [status Kanary/k]
    objects:
      ConfigMap/k-config: {data: {haproxy.cfg: {$contains: r0-a-0}}}
      Kanary/k: {status: {conditions: [{type: Ready, status: "False", reason: BackendUnavailable, message: 'servicePort "htpp" names no TCP port of Service a'}]}}
