# No image is published: build deploy/Dockerfile, push it, and name it here.
image:
  repository: windlass
  # The chart's appVersion if empty.
  tag: ""
  # Takes the tag's place if set, for example sha256:4f3c...
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica leads. The others keep the plugins compiled and take over when it stops.
replicas: 2

log:
  # text or json
  format: json
  # A level, or a filter such as info,windlass_reconcile=debug
  level: info

# The most that a plugin's `limits` may ask for, under the same keys as in plugin.yaml.
ceilings: {}

# Reference prefixes from which plugins may be pulled. Empty allows any registry.
allowedRegistries: []

# One of these must have signed every plugin's component, as under `signers` in grants.yaml. Empty
# leaves that to each plugin's grants.
signers: []

# The URL of an OTLP/HTTP collector. Empty exports no traces.
otlpEndpoint: ""

# Further arguments of `windlass run`, and further environment variables.
extraArgs: []
extraEnv: []

# The memory limit leaves room for the compiler, which runs as a short-lived child process.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 2Gi

podDisruptionBudget:
  enabled: true

# Keeps the Lease's renewals from queueing behind plugins' writes in the API server. It is a
# cluster-scoped object.
flowSchema:
  enabled: false

# These two need the Prometheus Operator's CRDs. `labels` must match what your Prometheus selects.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
