"""Which objects are a parent's children, and what the hook may ask to have."""

import logging
from dataclasses import dataclass

from windlass import Context, Kind, Object, PermanentError, Ref

from .matching import matches, select
from .project import Controller
from .updates import Child

_DECORATOR = "metacontroller.k8s.io/decorator-controller"


@dataclass
class _Group:
    kind: Kind
    strategy: Object
    # Cluster-scoped under a namespaced parent, so the host's mark stands in for an owner reference.
    is_tracked: bool
    owned: list[Object]


class Children:
    """The objects that a parent controls. The hook sees only those that `claims` accepts."""

    def __init__(self, cx: Context, controller: Controller, parent: Object) -> None:
        self._cx, self._controller, self._parent = cx, controller, parent
        self._uid = parent["metadata"]["uid"]
        self._groups = [self._read(rule) for rule in controller.child_rules]
        self._selector = (
            None if controller.is_decorator or not self._groups else self._find_selector()
        )

    def _read(self, rule: Object) -> _Group:
        project = self._controller.project
        kind, is_tracked = project.kind_of(rule), project.use_of(rule).get("tracked", False)
        owned = [it for it in self._cx.owned(kind) if is_tracked or _controller(it) == self._uid]
        return _Group(kind, rule.get("updateStrategy") or {}, is_tracked, owned)

    def _find_selector(self) -> Object:
        if self._controller.spec.get("generateSelector"):
            return {"matchLabels": {"controller-uid": self._uid}}
        selector = (self._parent.get("spec") or {}).get("selector")
        if not isinstance(selector, dict) or not (
            selector.get("matchLabels") or selector.get("matchExpressions")
        ):
            raise PermanentError(
                "spec.selector needs matchLabels or matchExpressions, as the controller does not "
                "have generateSelector"
            )
        return selector

    def claims(self, child: Object) -> bool:
        metadata = child["metadata"]
        if self._controller.is_decorator:
            return (metadata.get("annotations") or {}).get(_DECORATOR) == self._controller.name
        return matches(self._selector, metadata.get("labels"))

    def observed(self) -> list[tuple[Kind, list[Object]]]:
        return [(it.kind, list(filter(self.claims, it.owned))) for it in self._groups]

    def orphans(self) -> list[Object]:
        """What a composite parent adopts: the objects that match, and have no controller."""
        if self._selector is None or "deletionTimestamp" in self._parent["metadata"]:
            return []
        return [
            it
            for group in self._groups
            if not group.is_tracked
            for it in select(self._cx, group.kind, self._cx.namespace, self._selector)
            if _controller(it) is None
            and it["metadata"]["uid"] != self._uid
            and "deletionTimestamp" not in it["metadata"]
        ]

    def wanted(self, listed: list[Object | None]) -> list[Child]:
        """The hook's children in its order, each beside the live one of its name."""
        owned = {Ref.to(it): it for group in self._groups for it in group.owned}
        wanted: dict[Ref, Child] = {}
        for given in filter(None, listed):
            group = self._group_of(given)
            child = self._complete(given, group.kind)
            ref = Ref.to(child)
            live = owned.get(ref)
            if live and self._controller.is_decorator and not self.claims(live):
                logging.warning("%s %s is not this decorator's, and stays", ref.kind, ref.name)
            else:
                schema = self._controller.project.schema_of(child)
                wanted[ref] = Child(child, live, group.strategy, schema)
        return list(wanted.values())

    def remove_all_but(self, wanted: list[Child]) -> None:
        """Deletes the other children, and lets go of those that have left the selector."""
        kept = {Ref.to(it.wanted) for it in wanted}
        for group in self._groups:
            for child in (it for it in group.owned if Ref.to(it) not in kept):
                if self.claims(child) or group.is_tracked:
                    self._cx.delete(child)
                elif not self._controller.is_decorator:
                    self._set_owners(child, [])

    def adopt(self, orphan: Object) -> None:
        parent = self._parent
        owner = {key: parent[key] for key in ("apiVersion", "kind")}
        owner |= {key: parent["metadata"][key] for key in ("name", "uid")}
        self._set_owners(orphan, [{**owner, "controller": True, "blockOwnerDeletion": True}])

    def _set_owners(self, child: Object, added: list[Object]) -> None:
        owners = child["metadata"].get("ownerReferences") or []
        others = [it for it in owners if it["uid"] != self._uid]
        self._cx.patch(child, {"metadata": {"ownerReferences": [*others, *added] or None}})

    def _group_of(self, child: Object) -> _Group:
        api_version, kind = child.get("apiVersion"), child.get("kind")
        for group in self._groups:
            if (group.kind.api_version, group.kind.kind) == (api_version, kind):
                return group
        raise PermanentError(
            f"the hook wants a {kind} of {api_version}, which is not among the child kinds of "
            f"{self._controller.name}; add it there and to manifest.uses in controller.json"
        )

    def _complete(self, given: Object, kind: Kind) -> Object:
        metadata = dict(given.get("metadata") or {})
        if not metadata.get("name"):
            raise PermanentError(f"the hook wants a {kind.kind} with no metadata.name")
        namespace = metadata.get("namespace") or self._cx.namespace
        metadata["namespace"] = None if kind.cluster_scoped else namespace
        if self._controller.is_decorator:
            annotations = metadata.get("annotations") or {}
            metadata["annotations"] = {**annotations, _DECORATOR: self._controller.name}
        elif self._controller.spec.get("generateSelector"):
            metadata["labels"] = {"controller-uid": self._uid, **(metadata.get("labels") or {})}
        child = {**given, "metadata": metadata}
        if not self.claims(child):
            raise PermanentError(
                f"the labels of {kind.kind} {metadata['name']} do not match the parent's selector"
            )
        return child


def _controller(child: Object) -> str | None:
    owners = child["metadata"].get("ownerReferences") or []
    return next((it["uid"] for it in owners if it.get("controller")), None)
