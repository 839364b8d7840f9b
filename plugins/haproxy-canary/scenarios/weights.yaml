version: 1
name: uneven pod counts keep the routes' ratio
steps:
- apply: [fixtures/two-routes.yaml]
  patch:
    EndpointSlice/a: {endpoints: [{addresses: [10.0.0.1]}, {addresses: [10.0.0.2]}, {addresses: [10.0.0.3]}]}
  expect:
    objects:
      ConfigMap/k-config:
        data:
          haproxy.cfg:
            $matches: |-
              balance roundrobin
                server r0-a-0 10.0.0.1:8080 weight 240
                server r0-a-1 10.0.0.2:8080 weight 240
                server r0-a-2 10.0.0.3:8080 weight 240
                server r1-b-0 10.0.1.1:8080 weight 180
              $
---
version: 1
name: a small share is spread over many pods
steps:
- apply: [fixtures/two-routes.yaml]
  patch:
    Kanary/k:
      spec:
        routes:
        - {weight: 90, backend: {serviceName: a, servicePort: http}}
        - {weight: 10, backend: {serviceName: b, servicePort: http}}
    EndpointSlice/b:
      endpoints:
      - addresses: [10.0.1.1]
      - addresses: [10.0.1.2]
      - addresses: [10.0.1.3]
      - addresses: [10.0.1.4]
      - addresses: [10.0.1.5]
      - addresses: [10.0.1.6]
      - addresses: [10.0.1.7]
      - addresses: [10.0.1.8]
      - addresses: [10.0.1.9]
      - addresses: [10.0.1.10]
      - addresses: [10.0.1.11]
      - addresses: [10.0.1.12]
      - addresses: [10.0.1.13]
      - addresses: [10.0.1.14]
      - addresses: [10.0.1.15]
      - addresses: [10.0.1.16]
      - addresses: [10.0.1.17]
      - addresses: [10.0.1.18]
      - addresses: [10.0.1.19]
      - addresses: [10.0.1.20]
  expect:
    objects:
      ConfigMap/k-config:
        data:
          haproxy.cfg:
            $matches: |-
              balance roundrobin
                server r0-a-0 10.0.0.1:8080 weight 225
                server r0-a-1 10.0.0.2:8080 weight 225
                server r1-b-0 10.0.1.1:8080 weight 3
                server r1-b-1 10.0.1.2:8080 weight 3
                server r1-b-2 10.0.1.3:8080 weight 3
                server r1-b-3 10.0.1.4:8080 weight 3
                server r1-b-4 10.0.1.5:8080 weight 3
                server r1-b-5 10.0.1.6:8080 weight 3
                server r1-b-6 10.0.1.7:8080 weight 3
                server r1-b-7 10.0.1.8:8080 weight 3
                server r1-b-8 10.0.1.9:8080 weight 3
                server r1-b-9 10.0.1.10:8080 weight 3
                server r1-b-10 10.0.1.11:8080 weight 2
                server r1-b-11 10.0.1.12:8080 weight 2
                server r1-b-12 10.0.1.13:8080 weight 2
                server r1-b-13 10.0.1.14:8080 weight 2
                server r1-b-14 10.0.1.15:8080 weight 2
                server r1-b-15 10.0.1.16:8080 weight 2
                server r1-b-16 10.0.1.17:8080 weight 2
                server r1-b-17 10.0.1.18:8080 weight 2
                server r1-b-18 10.0.1.19:8080 weight 2
                server r1-b-19 10.0.1.20:8080 weight 2
              $
---
version: 1
name: a share too small for its pods goes to the first of them
steps:
- apply: [fixtures/two-routes.yaml]
  patch:
    Kanary/k:
      spec:
        routes:
        - {weight: 99, backend: {serviceName: a, servicePort: http}}
        - {weight: 1, backend: {serviceName: b, servicePort: http}}
    EndpointSlice/a:
      endpoints:
      - addresses: [10.0.0.1]
    EndpointSlice/b:
      endpoints:
      - addresses: [10.0.1.1]
      - addresses: [10.0.1.2]
      - addresses: [10.0.1.3]
      - addresses: [10.0.1.4]
      - addresses: [10.0.1.5]
      - addresses: [10.0.1.6]
      - addresses: [10.0.1.7]
      - addresses: [10.0.1.8]
      - addresses: [10.0.1.9]
      - addresses: [10.0.1.10]
  expect:
    objects:
      ConfigMap/k-config:
        data:
          haproxy.cfg:
            $matches: |-
              balance roundrobin
                server r0-a-0 10.0.0.1:8080 weight 198
                server r1-b-0 10.0.1.1:8080 weight 1
                server r1-b-1 10.0.1.2:8080 weight 1
                server r1-b-2 10.0.1.3:8080 weight 0
                server r1-b-3 10.0.1.4:8080 weight 0
                server r1-b-4 10.0.1.5:8080 weight 0
                server r1-b-5 10.0.1.6:8080 weight 0
                server r1-b-6 10.0.1.7:8080 weight 0
                server r1-b-7 10.0.1.8:8080 weight 0
                server r1-b-8 10.0.1.9:8080 weight 0
                server r1-b-9 10.0.1.10:8080 weight 0
              $
---
version: 1
name: a route at zero gets no traffic and does not affect Ready
steps:
- apply: [fixtures/two-routes.yaml]
  patch:
    Kanary/k:
      spec:
        routes:
        - {weight: 100, backend: {serviceName: a, servicePort: http}}
        - {weight: 0, backend: {serviceName: b, servicePort: http}}
    EndpointSlice/a:
      endpoints:
      - addresses: [10.0.0.1]
    EndpointSlice/b:
      endpoints:
      - addresses: [10.0.1.1]
      - addresses: [10.0.1.2]
  expect:
    objects:
      ConfigMap/k-config:
        data:
          haproxy.cfg:
            $matches: |-
              balance roundrobin
                server r0-a-0 10.0.0.1:8080 weight 200
                server r1-b-0 10.0.1.1:8080 weight 0
                server r1-b-1 10.0.1.2:8080 weight 0
              $
- delete: Service/b
  expect:
    objects:
      Kanary/k: {status: {conditions: [{type: Ready, status: "False", reason: ProxyNotReady}]}}
