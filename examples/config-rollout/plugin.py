"""Rolls a workload when a ConfigMap that its Pods use changes."""

import hashlib
import json

from windlass import Context, Kind, Manifest, Object, Plugin, Use, export, reconciles

WORKLOADS = [
    Kind("apps/v1", "Deployment", "deployments"),
    Kind("apps/v1", "StatefulSet", "statefulsets"),
    Kind("apps/v1", "DaemonSet", "daemonsets"),
]
CONFIG_MAPS = Kind("v1", "ConfigMap", "configmaps")
OPTED_IN = "example.com/roll-on-config=true"
HASH = "example.com/config-hash"

# Every place where a workload can refer to a ConfigMap.
REFERENCES = [
    "spec.template.spec.volumes[].configMap",
    "spec.template.spec.volumes[].projected.sources[].configMap",
    "spec.template.spec.containers[].envFrom[].configMapRef",
    "spec.template.spec.containers[].env[].valueFrom.configMapKeyRef",
    "spec.template.spec.initContainers[].envFrom[].configMapRef",
    "spec.template.spec.initContainers[].env[].valueFrom.configMapKeyRef",
]


@export
class ConfigRollout(Plugin):
    def manifest(self) -> Manifest:
        fields = [*REFERENCES, f'spec.template.metadata.annotations["{HASH}"]']
        indexes = {"configMap": [f"{path}.name" for path in REFERENCES]}
        primaries = [
            Use(kind, "patch", selector=OPTED_IN, fields=fields, indexes=indexes)
            for kind in WORKLOADS
        ]
        primaries.append(Use(CONFIG_MAPS, fields=["data", "binaryData"]))
        return Manifest(name="config-rollout", version="0.2.0", primaries=primaries)

    @reconciles(*WORKLOADS)
    def roll(self, cx: Context, workload: Object) -> None:
        contents = {}
        for reference in (found for path in REFERENCES for found in maps_at(workload, path)):
            name = reference["name"]
            if found := cx.get(CONFIG_MAPS, name):
                contents[name] = [found.get("data") or {}, found.get("binaryData") or {}]
            elif not reference.get("optional"):
                # New Pods could not start. The read above calls this again when it appears.
                cx.event("Warning", "ConfigMapMissing", f"not rolling until {name} exists")
                return
        digest = hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()
        if contents or HASH in workload["spec"]["template"]["metadata"].get("annotations", {}):
            change = {"metadata": {"annotations": {HASH: digest}}}
            cx.patch(workload, {"spec": {"template": change}})

    @reconciles(CONFIG_MAPS)
    def count_users(self, cx: Context, config_map: Object) -> None:
        name = config_map["metadata"]["name"]
        for kind in WORKLOADS:
            if users := cx.count_by(kind, "configMap", name, namespace=cx.namespace):
                cx.gauge("config_users", users, {"workload": kind.kind})


def maps_at(root: Object, path: str) -> list[Object]:
    found = [root]
    for step in path.split("."):
        values = [parent[key] for parent in found if (key := step.removesuffix("[]")) in parent]
        found = [item for items in values for item in items] if step.endswith("[]") else values
    return found
