"""The greeting `wide`: what contract 1.1.0 added. See ../README.md."""

from collections.abc import Callable

from windlass import Context, Kind, Manifest, Object, Ref, Use

ACCOUNTS = Kind("v1", "ServiceAccount", "serviceaccounts")
CONFIG_MAPS = Kind("v1", "ConfigMap", "configmaps")
SECRETS = Kind("v1", "Secret", "secrets")
PODS = Kind("v1", "Pod", "pods")
DEPLOYMENTS = Kind("apps/v1", "Deployment", "deployments")
REQUESTS = Kind(
    "certificates.k8s.io/v1",
    "CertificateSigningRequest",
    "certificatesigningrequests",
    cluster_scoped=True,
)
EXTRAS = Kind("extras.example.com/v1", "Extra", "extras")


def manifest(probes: Kind) -> Manifest:
    return Manifest(
        name="conformance",
        version="1.0.0",
        primaries=[
            Use(probes, "status", finalizer="example.com/probe"),
            Use(ACCOUNTS, selector="probe=yes", fields=[]),
        ],
        inherits_finalizers=["example.com/earlier"],
        uses=[
            Use(CONFIG_MAPS, "own", tracked=True, on_immutable="recreate"),
            Use(SECRETS, "own", retain=True),
            Use(
                PODS,
                "read",
                subresources=["status", "eviction"],
                indexes={"node": "spec.nodeName"},
                fields=["spec.nodeName"],
                field_selector="status.phase!=Failed",
            ),
            Use(DEPLOYMENTS, "read", "own", subresources=["scale"]),
            Use(REQUESTS, "read", cross_namespace=True, subresources=["approval"]),
            Use(EXTRAS, "read", optional=True),
        ],
    )


def index(cx: Context, probe: Object) -> Object:
    node = probe["spec"]["names"][0]
    found = cx.find_by(PODS, "node", node, namespace=cx.namespace)
    count = cx.count_by(PODS, "node", node, namespace=cx.namespace)
    cx.gauge("pods", count, {"node": node})
    return {"found": [pod["metadata"]["name"] for pod in found], "count": count}


def served(cx: Context, probe: Object) -> Object:
    is_served = cx.is_served(EXTRAS)
    count = cx.count(EXTRAS, namespace=cx.namespace) if is_served else 0
    return {"served": is_served, "count": count}


def track(cx: Context, probe: Object) -> Object:
    data = {"from": probe["metadata"]["name"]}
    for namespace in probe["spec"].get("names", []):
        cx.apply(cx.new(CONFIG_MAPS, "copy", namespace=namespace, data=data))
    cx.prune()
    return {"owned": [f"{ref.namespace}/{ref.name}" for ref in map(Ref.to, cx.owned(CONFIG_MAPS))]}


def ordered(cx: Context, probe: Object) -> Object:
    labels, pod = {"app": "first"}, {"containers": [{"name": "app", "image": "app:1"}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}
    pending = cx.apply_in_order(
        [cx.new(DEPLOYMENTS, "first", spec=spec), cx.new(CONFIG_MAPS, "second", data={"a": "b"})]
    )
    cx.prune()
    return {"pending": pending or "", "unhealthy": cx.why_unhealthy(DEPLOYMENTS, "first") or ""}


def generate(cx: Context, probe: Object) -> Object:
    value = cx.generate_once(SECRETS, "generated", "password", lambda: cx.random_bytes(16).hex())
    cx.apply(cx.new(SECRETS, "generated", stringData={"password": value}))
    return {"length": len(value)}


def subresources(cx: Context, probe: Object) -> Object:
    if scaled := cx.get(DEPLOYMENTS, "scaled"):
        cx.scale(scaled, 3)
    if evicted := cx.get(PODS, "evicted"):
        cx.evict(evicted)
    if marked := cx.get(PODS, "marked"):
        cx.set_status_of(marked, {**marked.get("status", {}), "message": "marked"})
    if asked := cx.get(REQUESTS, "asked"):
        cx.set_approval(asked, True, "Conformance", "approved by the probe")
    return {"done": True}


EXERCISES: dict[str, Callable[[Context, Object], Object]] = {
    exercise.__name__: exercise
    for exercise in (index, served, track, ordered, generate, subresources)
}
"""Each returns the Probe's status."""
