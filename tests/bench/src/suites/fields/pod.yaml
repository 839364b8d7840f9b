# A Deployment's running Pod, with one container and a proxy beside it. The server adds its defaults.
apiVersion: v1
kind: Pod
metadata:
  generateName: checkout-7d9c6b5f48-
  labels:
    app.kubernetes.io/name: checkout
    app.kubernetes.io/instance: checkout-production
    app.kubernetes.io/version: 2.14.3
    pod-template-hash: 7d9c6b5f48
  annotations:
    checksum/config: 9f2c1d7e4b8a6053c2e1f0d9b8a7c6e5d4f3a2b1c0e9d8f7a6b5c4d3e2f1a0b9
    kubectl.kubernetes.io/default-container: checkout
    prometheus.io/port: "9090"
    prometheus.io/scrape: "true"
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: checkout-7d9c6b5f48, uid: 6c1f0a52-3b7e-4d19-9a44-0e5d8c2b7f31, controller: true, blockOwnerDeletion: true}
spec:
  serviceAccountName: checkout
  securityContext: {runAsNonRoot: true, fsGroup: 2000, seccompProfile: {type: RuntimeDefault}}
  containers:
  - name: checkout
    image: registry.example.com/shop/checkout:2.14.3
    args: [--config=/etc/checkout/config.yaml, --listen=:8080]
    ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 9090}]
    env:
    - {name: LOG_LEVEL, value: info}
    - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector.observability:4317"}
    - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
    - {name: DATABASE_URL, valueFrom: {secretKeyRef: {name: checkout-database, key: url}}}
    resources: &resources
      requests: {cpu: 250m, memory: 256Mi}
      limits: {memory: 512Mi}
    readinessProbe: {httpGet: {path: /readyz, port: http}}
    livenessProbe: {httpGet: {path: /healthz, port: http}, initialDelaySeconds: 10}
    securityContext: &restricted
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    volumeMounts: [{name: config, mountPath: /etc/checkout}, {name: scratch, mountPath: /tmp}]
  - name: proxy
    image: registry.example.com/mesh/proxy:1.31.2
    args: [proxy, sidecar, --log-level=warning]
    ports: [{name: proxy-admin, containerPort: 15020}]
    env:
    - {name: INSTANCE_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
    - {name: CA_ADDRESS, value: "control-plane.mesh-system:15012"}
    resources: *resources
    readinessProbe: {httpGet: {path: /ready, port: 15020}}
    securityContext: *restricted
  volumes:
  - {name: config, configMap: {name: checkout}}
  - {name: scratch, emptyDir: {}}
status:
  phase: Running
  hostIP: 10.0.12.34
  hostIPs: [{ip: 10.0.12.34}]
  podIP: 10.244.17.89
  podIPs: [{ip: 10.244.17.89}]
  startTime: &started "2026-01-01T00:00:00Z"
  conditions:
  - {type: PodReadyToStartContainers, status: "True", lastTransitionTime: *started}
  - {type: Initialized, status: "True", lastTransitionTime: *started}
  - {type: Ready, status: "True", lastTransitionTime: *started}
  - {type: ContainersReady, status: "True", lastTransitionTime: *started}
  - {type: PodScheduled, status: "True", lastTransitionTime: *started}
  containerStatuses:
  - name: checkout
    image: registry.example.com/shop/checkout:2.14.3
    imageID: registry.example.com/shop/checkout@sha256:4b8a6053c2e1f0d9b8a7c6e5d4f3a2b1c0e9d8f7a6b5c4d3e2f1a0b99f2c1d7e
    containerID: containerd://c2e1f0d9b8a7c6e5d4f3a2b1c0e9d8f7a6b5c4d3e2f1a0b99f2c1d7e4b8a6053
    ready: true
    started: true
    restartCount: 0
    state: {running: {startedAt: *started}}
    resources: *resources
    volumeMounts:
    - {name: config, mountPath: /etc/checkout}
    - {name: scratch, mountPath: /tmp}
  - name: proxy
    image: registry.example.com/mesh/proxy:1.31.2
    imageID: registry.example.com/mesh/proxy@sha256:b8a7c6e5d4f3a2b1c0e9d8f7a6b5c4d3e2f1a0b99f2c1d7e4b8a6053c2e1f0d9
    containerID: containerd://d4f3a2b1c0e9d8f7a6b5c4d3e2f1a0b99f2c1d7e4b8a6053c2e1f0d9b8a7c6e5
    ready: true
    started: true
    restartCount: 0
    state: {running: {startedAt: *started}}
    resources: *resources
