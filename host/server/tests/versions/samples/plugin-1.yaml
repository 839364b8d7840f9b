apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: sample
  labels: {windlass.dev/plugin: "true"}
data:
  plugin.yaml: |
    settings: {colour: blue}
    namespaces: [shop]
    paused: true
    limits: {memoryMiB: 1, timeMillis: 2, planSteps: 3, planMiB: 4, logKiB: 5, concurrency: 6}
    rollout:
      maxChanged: 7
      maxDeleted: 8
      probationSeconds: 9
      approve: sha256:7d859a0b10ab13f67c5aeb4b5cb7c53a0bb7d4770c92b3fc21da6d8991db6053
binaryData:
  plugin.wasm: Y29kZQ==
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: pulled
  labels: {windlass.dev/plugin: "true"}
data:
  plugin.yaml: |
    source:
      oci: registry.example.com/team/sample:1
      sha256: sha256:5694d08a2e53ffcae0c3103e5ad6f6076abd960eb1f8a56577040bc1028f702b
      pullSecret: pull
