apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: sample.saved.9
  labels: {windlass.dev/saved-for: sample}
immutable: true
data:
  active.yaml: ""
  staged.yaml: |
    rollout:
      stages:
      - {namespaces: [staging], seconds: 120}
      - {percent: 10, manual: true}
  record.json: |
    {
      "format": 1,
      "active": {
        "digest": "sha256:19ab207320ca016f0ea477891306a20971d7a7166796bd2aabdf677d78655b18",
        "component": "sha256:a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e",
        "chunks": ["sample.saved-chunk.eb5ac321c64b1564b1ca"],
        "manifest": {"name": "sample", "version": "first", "uses": []},
        "since": 1798000000000
      },
      "staged": {
        "version": {
          "digest": "sha256:2f28bdfd80f19100f382b1ba6368ef6310659c2c23fade0cf8b61dcb519cf246",
          "component": "sha256:16367aacb67a4a017c8da8ab95682ccb390863780f7114dda0a0e0c55644c7c4",
          "chunks": ["sample.saved-chunk.61c9f7bfec272b2acce2"],
          "manifest": {
            "name": "sample",
            "version": "second",
            "primary": {"apiVersion": "shop.example/v1", "kind": "Site", "plural": "sites", "access": []},
            "uses": [{"apiVersion": "apps/v1", "kind": "Deployment", "plural": "deployments", "access": ["own"]}],
            "finalizer": "shop.example/hold"
          },
          "since": 1798000060000
        },
        "contents": "sha256:88be1eb0b35bee0e8ac6aa1f0ba6eaa5035cc579ab929c948072351c57cca705",
        "stage": 2,
        "since": 1798000190000,
        "keys": {"namespaces": ["staging"], "percent": 10, "serialize": "object"},
        "healthy": [2006252203, 2331249293],
        "excused": [{"namespace": "shop", "name": "web"}],
        "stopped": true
      },
      "paused": false,
      "removed": false,
      "setback": {
        "version": "sha256:2f28bdfd80f19100f382b1ba6368ef6310659c2c23fade0cf8b61dcb519cf246",
        "contents": "sha256:88be1eb0b35bee0e8ac6aa1f0ba6eaa5035cc579ab929c948072351c57cca705",
        "cause": "Site staging/web began to fail: reconcile: it traps",
        "keptBecause": "the active version would never release the finalizer",
        "stage": 2
      }
    }
