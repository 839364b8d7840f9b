"""Kinds, objects and references to them."""

from dataclasses import dataclass
from typing import Any, TypeAlias

Object: TypeAlias = dict[str, Any]
"""A Kubernetes object, or a part of one, as parsed JSON."""


@dataclass(frozen=True)
class Kind:
    """A Kubernetes kind, with what the host needs to derive RBAC rules for it."""

    api_version: str
    kind: str
    plural: str
    cluster_scoped: bool = False


@dataclass(frozen=True)
class Ref:
    """Names one object. The namespace is None for a cluster-scoped kind."""

    api_version: str
    kind: str
    namespace: str | None
    name: str

    @staticmethod
    def to(target: "Object | Ref") -> "Ref":
        """The reference to an object."""
        if isinstance(target, Ref):
            return target
        metadata = target["metadata"]
        return Ref(
            target["apiVersion"], target["kind"], metadata.get("namespace"), metadata["name"]
        )


@dataclass(frozen=True)
class WriteFailure:
    """A write that was refused, with the API server's reason or the host's `NameConflict`."""

    target: Ref
    reason: str
    message: str
