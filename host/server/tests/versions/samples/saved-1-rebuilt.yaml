apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: sample.saved.1
  labels: {windlass.dev/saved-for: sample}
immutable: true
data:
  active.yaml: ""
  record.json: |
    {
      "format": 1,
      "active": {
        "digest": "sha256:d9aeb1b3d7dc90ab96c3f5cc238dcdca69d254766f9537ca7d43165cbfea80e8",
        "component": "sha256:16367aacb67a4a017c8da8ab95682ccb390863780f7114dda0a0e0c55644c7c4",
        "chunks": [],
        "manifest": {
          "name": "sample",
          "version": "second",
          "uses": [{"apiVersion": "v1", "kind": "Service", "plural": "services", "access": ["read"]}]
        },
        "since": 1798000060000,
        "namespaces": ["bank", "shop"]
      },
      "paused": false,
      "removed": false,
      "emptyNamespaces": ["bank"]
    }
