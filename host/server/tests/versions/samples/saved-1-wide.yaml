apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: sample.saved.3
  labels: {windlass.dev/saved-for: sample}
immutable: true
data:
  active.yaml: |
    namespaceSelector: {matchLabels: {team: shop}}
    inheritChildren: true
  record.json: |
    {
      "format": 1,
      "active": {
        "digest": "sha256:61fbdc8ecb1c0c5963894df2f0e8a9b331ad4a45a1b58434ddf0c31a5a36524c",
        "component": "sha256:a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e",
        "chunks": ["sample.saved-chunk.eb5ac321c64b1564b1ca"],
        "manifest": {
          "name": "sample",
          "version": "first",
          "primaries": [
            {"apiVersion": "shop.example/v1", "kind": "Site", "plural": "sites", "access": ["status"], "finalizer": "shop.example/hold"},
            {"apiVersion": "v1", "kind": "Service", "plural": "services", "access": [], "fields": []}
          ],
          "uses": [
            {"apiVersion": "v1", "kind": "Secret", "plural": "secrets", "access": ["own"], "tracked": true, "onImmutable": "recreate"},
            {"apiVersion": "shop.example/v1", "kind": "Disk", "plural": "disks", "access": ["own"], "retain": true, "optional": true},
            {
              "apiVersion": "v1", "kind": "Pod", "plural": "pods", "access": [], "subresources": ["eviction", "status"],
              "indexes": {"node": "spec.nodeName", "config": ["spec.volumes[].configMap.name"]},
              "fields": ["status.phase"], "fieldSelector": "status.phase!=Failed"
            }
          ],
          "inheritsFinalizers": ["old.example/hold"]
        },
        "namespaceSelector": "team=shop",
        "since": 1798000000000
      },
      "paused": false,
      "removed": false,
      "probation": {
        "seconds": 60,
        "contents": "sha256:88be1eb0b35bee0e8ac6aa1f0ba6eaa5035cc579ab929c948072351c57cca705",
        "excused": [{"namespace": "shop", "name": "web", "kind": "Service"}]
      }
    }
