version: 1
name: scale, evict, set-status-of and set-approval each write their subresource
settings: {greeting: wide}
steps:
- apply:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: scaled}
    spec:
      replicas: 1
      selector: {matchLabels: {app: scaled}}
      template: {metadata: {labels: {app: scaled}}, spec: {containers: [{name: app, image: "app:1"}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: evicted}, spec: {containers: [{name: app, image: "app:1"}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: marked}, spec: {containers: [{name: app, image: "app:1"}]}, status: {reason: Earlier}}
  - fixtures/asked.yaml
  - {apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {exercise: subresources}}
  expect:
    writes:
    - scale Deployment/scaled
    - evict Pod/evicted
    - status Pod/marked
    - approval CertificateSigningRequest/asked
    - status Probe/p
    absent: [Pod/evicted]
    objects:
      Deployment/scaled: {spec: {replicas: 3}}
      Pod/marked: {status: {reason: Earlier, message: marked}}
      CertificateSigningRequest/asked:
        status: {conditions: [{type: Approved, status: "True", reason: Conformance, message: approved by the probe}]}
      Probe/p: {status: {$exact: {done: true}}}
- patch: {Deployment/scaled: {spec: {replicas: 0}}}
  expect:
    writes: [scale Deployment/scaled]
