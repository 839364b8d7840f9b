"""workload-fanout on kopf, for scale. It creates missing targets and sets the status; it neither
validates, repairs nor prunes."""

import base64
import datetime
import json
import os
import pathlib
import ssl
from typing import Any

import aiohttp
import kopf

GROUP, VERSION = "scheduler.kalypso.io", "v1alpha1"
FLUX_NAME = "kustomize.toolkit.fluxcd.io/name"


@kopf.on.login()
def login(**context: Any) -> kopf.ConnectionInfo | None:
    return kopf.login_with_kubeconfig(**context)


@kopf.on.startup()
async def start(settings: kopf.OperatorSettings, memo: kopf.Memo, **_: Any) -> None:
    settings.posting.enabled = False
    settings.scanning.disabled = True
    kubeconfig = json.loads(pathlib.Path(os.environ["KUBECONFIG"]).read_text())
    cluster, user = kubeconfig["clusters"][0]["cluster"], kubeconfig["users"][0]["user"]
    authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
    memo.api = aiohttp.ClientSession(
        cluster["server"],
        headers={"Authorization": f"Bearer {user['token']}"},
        connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cadata=authority), limit=64),
        timeout=aiohttp.ClientTimeout(total=None),
    )


@kopf.on.cleanup()
async def stop(memo: kopf.Memo, **_: Any) -> None:
    await memo.api.close()


@kopf.index(GROUP, VERSION, "workloadregistrations")
async def workspaces(body: kopf.Body, **_: Any) -> dict[str, str]:
    return {f"{body.meta.namespace}-{body.meta.name}": body.spec.get("workspace", "")}


@kopf.index(GROUP, VERSION, "deploymenttargets")
async def targets(body: kopf.Body, **_: Any) -> dict[str, bool]:
    return {f"{body.meta.namespace}/{body.meta.name}": True}


def target(workload: kopf.Body, entry: dict[str, Any], workspace: str) -> dict[str, Any]:
    labels = {**entry.get("labels", {}), **workload.meta.labels}
    labels.pop(FLUX_NAME, None)
    return {
        "apiVersion": f"{GROUP}/{VERSION}",
        "kind": "DeploymentTarget",
        "metadata": {
            "name": f"{workload.meta.name}-{entry['name']}",
            "labels": {**labels, "workload": workload.meta.name, "workspace": workspace},
            "ownerReferences": [kopf.build_owner_reference(workload)],
        },
        "spec": {"environment": entry["environment"], "manifests": entry["manifests"]},
    }


@kopf.on.event(GROUP, VERSION, "workloads")
async def reconcile(body: kopf.Body, memo: kopf.Memo, **indexes: Any) -> None:
    namespace, generation = body.meta.namespace, body.meta["generation"]
    if any(
        known["observedGeneration"] == generation for known in body.status.get("conditions", [])
    ):
        return
    home = f"/apis/{GROUP}/{VERSION}/namespaces/{namespace}"
    (workspace,) = indexes["workspaces"][body.meta.labels[FLUX_NAME]]
    for entry in body.spec["deploymentTargets"]:
        wanted = target(body, entry, workspace)
        exists = f"{namespace}/{wanted['metadata']['name']}" in indexes["targets"]
        if entry["environment"] == namespace and not exists:
            async with memo.api.post(f"{home}/deploymenttargets", json=wanted) as reply:
                await reply.read()
                reply.raise_for_status()
    ready = {
        "type": "Ready",
        "status": "True",
        "reason": "DeploymentTargetsCreated",
        "message": "",
        "observedGeneration": generation,
        "lastTransitionTime": datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
    async with memo.api.patch(
        f"{home}/workloads/{body.meta.name}/status",
        json={"status": {"conditions": [ready]}},
        headers={"Content-Type": "application/merge-patch+json"},
    ) as reply:
        await reply.read()
        reply.raise_for_status()
