apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: sample.chunk.1e641749b2d8dffdd372
  labels: {windlass.dev/chunk-of: sample}
  annotations: {windlass.dev/format: "1"}
immutable: true
binaryData:
  chunk: H4sIAAAAAAACA0vOKM3LTk1RSM4=
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: sample.chunk.fb730642dd7e63eb47be
  labels: {windlass.dev/chunk-of: sample}
  annotations: {windlass.dev/format: "1"}
immutable: true
binaryData:
  chunk: zy3Iz0vNKwEAB3wziBEAAAA=
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: sample
  labels: {windlass.dev/plugin: "true"}
data:
  plugin.yaml: |
    source:
      sha256: sha256:c532915779977d6e2c679e604520f0659fefc214b7c05da5b711bbee48eae4ee
      chunks: [sample.chunk.1e641749b2d8dffdd372, sample.chunk.fb730642dd7e63eb47be]
