"""What a plugin declares about itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, TypeAlias

from .objects import Kind, Object

Access: TypeAlias = Literal["read", "own", "create", "patch", "delete", "status"]


class Use:
    """One kind that a plugin uses, and how.

    `selector` narrows its watch, `cross_namespace` allows writes outside the primary's namespace,
    and `status_subresource=False` says that the primary's CRD has none.
    """

    def __init__(
        self,
        kind: Kind,
        *access: Access,
        selector: str | None = None,
        cross_namespace: bool = False,
        status_subresource: bool | None = None,
    ) -> None:
        self.json = _without_none(
            apiVersion=kind.api_version,
            kind=kind.kind,
            plural=kind.plural,
            clusterScoped=kind.cluster_scoped,
            access=access,
            selector=selector,
            crossNamespace=cross_namespace,
            statusSubresource=status_subresource,
        )


@dataclass(frozen=True, kw_only=True)
class Rule:
    """A right beyond those that follow from the kinds, such as `bind`."""

    api_groups: Sequence[str]
    resources: Sequence[str]
    verbs: Sequence[str]
    resource_names: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """Without a `primary`, the plugin is called once for the whole cluster."""

    name: str
    version: str
    primary: Use | None = None
    uses: Sequence[Use] = ()
    serialize: Literal["object", "namespace", "plugin"] = "object"
    independent_writes: bool = False
    finalizer: str | None = None
    resync: timedelta | None = None
    extra_rules: Sequence[Rule] = ()

    def to_json(self) -> Object:
        """The form that the host reads."""
        return _without_none(
            name=self.name,
            version=self.version,
            primary=self.primary.json if self.primary else None,
            uses=[use.json for use in self.uses],
            serialize=self.serialize,
            independentWrites=self.independent_writes,
            finalizer=self.finalizer,
            resyncSeconds=None if self.resync is None else self.resync // timedelta(seconds=1),
            extraRules=[
                {
                    "apiGroups": rule.api_groups,
                    "resources": rule.resources,
                    "resourceNames": rule.resource_names,
                    "verbs": rule.verbs,
                }
                for rule in self.extra_rules
            ],
        )


def _without_none(**fields: object) -> Object:
    return {key: value for key, value in fields.items() if value is not None}
