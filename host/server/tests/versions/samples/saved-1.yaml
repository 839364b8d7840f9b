apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: sample.saved-chunk.eb5ac321c64b1564b1ca
  labels: {windlass.dev/saved-chunk-of: sample}
  annotations: {windlass.dev/format: "1"}
immutable: true
binaryData:
  chunk: H4sIAAAAAAACA0vLLCouAQBX7nGSBQAAAA==
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: sample.saved-chunk.61c9f7bfec272b2acce2
  labels: {windlass.dev/saved-chunk-of: sample}
  annotations: {windlass.dev/format: "1"}
immutable: true
binaryData:
  chunk: H4sIAAAAAAACAytOTc7PSwEAaREftgYAAAA=
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: sample.saved.7
  labels: {windlass.dev/saved-for: sample}
immutable: true
data:
  active.yaml: |
    settings: {colour: blue}
    namespaces: [shop]
  previous.yaml: ""
  record.json: |
    {
      "format": 1,
      "active": {
        "digest": "sha256:d9aeb1b3d7dc90ab96c3f5cc238dcdca69d254766f9537ca7d43165cbfea80e8",
        "component": "sha256:16367aacb67a4a017c8da8ab95682ccb390863780f7114dda0a0e0c55644c7c4",
        "chunks": [
          "sample.saved-chunk.61c9f7bfec272b2acce2"
        ],
        "manifest": {
          "name": "sample",
          "version": "second",
          "uses": [{"apiVersion": "v1", "kind": "Service", "plural": "services", "access": ["read"]}]
        },
        "since": 1798000060000,
        "namespaces": [
          "shop"
        ]
      },
      "previous": {
        "digest": "sha256:19ab207320ca016f0ea477891306a20971d7a7166796bd2aabdf677d78655b18",
        "component": "sha256:a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e",
        "chunks": [
          "sample.saved-chunk.eb5ac321c64b1564b1ca"
        ],
        "manifest": {
          "name": "sample",
          "version": "first",
          "uses": [{"apiVersion": "v1", "kind": "Service", "plural": "services", "access": ["read"]}]
        },
        "since": 1798000000000
      },
      "paused": false,
      "removed": false,
      "probation": {
        "seconds": 60,
        "contents": "sha256:2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881",
        "excused": [
          {
            "namespace": "shop",
            "name": "web"
          }
        ]
      },
      "setback": {
        "version": "sha256:2f28bdfd80f19100f382b1ba6368ef6310659c2c23fade0cf8b61dcb519cf246",
        "contents": "sha256:88be1eb0b35bee0e8ac6aa1f0ba6eaa5035cc579ab929c948072351c57cca705",
        "cause": "the cluster began to fail: reconcile: it traps"
      }
    }
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: sample
  labels: {windlass.dev/plugin: "true"}
data:
  plugin.yaml: |
    settings: {}
binaryData:
  plugin.wasm.gz: H4sIAAAAAAACAyvJyCxKAQBkIDIkBQAAAA==
