"""Tells whether a child is as the hook wants it, by Metacontroller's own annotation.

Keeping that annotation is what lets its children pass for up to date, and lose no field.
"""

import base64
import json
from typing import Any

from windlass import Object

ANNOTATION = "metacontroller.k8s.io/last-applied-configuration"
# All the annotations of an object may have 256 KiB.
_MAX_BYTES = 200_000
_COMPARED_METADATA = ("name", "labels", "annotations", "finalizers")
_POD_TEMPLATES = {
    "v1": ["spec.template", "template"],
    "apps/v1": ["spec.template"],
    "batch/v1": ["spec.template", "spec.jobTemplate.spec.template"],
}


def with_record(child: Object) -> Object:
    """The child to apply."""
    child = _without_strays(child)
    annotations = dict(child["metadata"].get("annotations") or {})
    annotations.pop(ANNOTATION, None)
    text = json.dumps(_record(child), sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    if len(text.encode()) <= _MAX_BYTES:
        annotations[ANNOTATION] = text
    # A status of null is not set: a parent never writes that of its children.
    return {**child, "metadata": {**child["metadata"], "annotations": annotations}, "status": None}


def is_outdated(live: Object, wanted: Object) -> bool:
    """Whether the hook has changed its mind since the child was last written."""
    try:
        last = _record(json.loads(live["metadata"]["annotations"][ANNOTATION]))
    except (KeyError, ValueError, TypeError, AttributeError):
        return has_drifted(live, wanted)
    return last != _record(wanted) or (_is_secret(wanted) and has_drifted(live, wanted))


def has_drifted(live: Object, wanted: Object) -> bool:
    """Whether the child lacks something that the hook wants."""
    return not _covers(live, content(wanted))


def _record(child: Object) -> Object:
    """A Secret's values stay out of it, as annotations are shown where data is not."""
    record = content(child)
    if _is_secret(child):
        record["data"] = dict.fromkeys(record["data"], "")
    return record


def content(child: Object) -> Object:
    """What the hook decides, without what it may have copied from the live object."""
    result: Object = _without_nulls({**_without_strays(child), "status": None})
    metadata = result["metadata"]
    for part in ("labels", "annotations"):
        metadata[part] = {
            key: value
            for key, value in metadata.get(part, {}).items()
            if key != ANNOTATION and not key.startswith("windlass.dev/")
        }
    result["metadata"] = {key: metadata[key] for key in _COMPARED_METADATA if metadata.get(key)}
    if _is_secret(child):
        data = result.setdefault("data", {})
        for key, text in result.pop("stringData", {}).items():
            data[key] = base64.b64encode(str(text).encode()).decode()
    return result


def _without_strays(child: Object) -> Object:
    """Drops what stands beside a Pod template's `metadata` and `spec`, as Metacontroller did.

    An apply would be refused for it. Anywhere else, an unknown field may be a newer server's.
    """
    for path in _POD_TEMPLATES.get(child["apiVersion"], []):
        child = _trimmed(child, path.split("."))
    return child


def _trimmed(value: Any, path: list[str]) -> Any:
    if not isinstance(value, dict):
        return value
    if not path:
        return {key: it for key, it in value.items() if key in ("metadata", "spec")}
    return {key: _trimmed(it, path[1:]) if key == path[0] else it for key, it in value.items()}


def _is_secret(child: Object) -> bool:
    return (child.get("apiVersion"), child.get("kind")) == ("v1", "Secret")


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(it) for key, it in value.items() if it is not None}
    return [_without_nulls(it) for it in value] if isinstance(value, list) else value


def _covers(live: Any, wanted: Any) -> bool:
    """The server adds defaults, drops zero values, and turns a quantity of 1 into "1"."""
    if isinstance(wanted, dict):
        members = live if isinstance(live, dict) else {}
        return all(_covers(members.get(key), it) for key, it in wanted.items())
    if isinstance(wanted, list):
        items = live if isinstance(live, list) else []
        return all(any(_covers(item, it) for item in items) for it in wanted)
    return not wanted if live is None else live in (wanted, str(wanted))
