"""Rolls a Deployment when a ConfigMap that its Pods use changes."""

import hashlib
import json
from collections.abc import Iterator

from windlass import Context, Kind, Manifest, Object, Plugin, Use, export

DEPLOYMENTS = Kind("apps/v1", "Deployment", "deployments")
CONFIG_MAPS = Kind("v1", "ConfigMap", "configmaps")
HASH = "example.com/config-hash"


@export
class ConfigRollout(Plugin):
    def manifest(self) -> Manifest:
        return Manifest(
            name="config-rollout",
            version="0.1.0",
            primary=Use(DEPLOYMENTS, "patch", selector="example.com/roll-on-config=true"),
            uses=[Use(CONFIG_MAPS, "read")],
        )

    def reconcile(self, cx: Context, deployment: Object) -> None:
        template, contents = deployment["spec"]["template"], {}
        for reference in config_map_references(template["spec"]):
            name = reference["name"]
            if found := cx.get(CONFIG_MAPS, name):
                contents[name] = [found.get("data") or {}, found.get("binaryData") or {}]
            elif not reference.get("optional"):
                # New Pods could not start. The read above calls this again when it appears.
                cx.event("Warning", "ConfigMapMissing", f"not rolling until {name} exists")
                return
        digest = hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()
        if contents or HASH in template["metadata"].get("annotations", {}):
            change = {"metadata": {"annotations": {HASH: digest}}}
            cx.patch(deployment, {"spec": {"template": change}})


def config_map_references(pod: Object) -> Iterator[Object]:
    for volume in pod.get("volumes", []):
        sources = [volume, *volume.get("projected", {}).get("sources", [])]
        yield from (source["configMap"] for source in sources if "configMap" in source)
    for container in pod["containers"] + pod.get("initContainers", []):
        sources = container.get("envFrom", [])
        yield from (source["configMapRef"] for source in sources if "configMapRef" in source)
        sources = [variable.get("valueFrom", {}) for variable in container.get("env", [])]
        yield from (source["configMapKeyRef"] for source in sources if "configMapKeyRef" in source)
