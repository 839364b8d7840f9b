"""What a plugin can read and record during one call."""

import json
import sys
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Literal

from .objects import Kind, Object, Ref
from .query import PRESENT, Labels, LabelTest, NoneOf, OneOf, Presence

# The bindings exist only in a component. Without them a plugin can still be imported and its own
# functions tested.
if TYPE_CHECKING or sys.platform == "wasi":
    from wit_world.imports import cluster, context, plan, types

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MAX_CONDITION_MESSAGE = 32_768

encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class Context:
    """One call: reads from the host's cache, and the plan being recorded.

    Every read also subscribes, so the plugin is called again when its answer changes. Nothing is
    written until `reconcile` returns; the steps then run in the order recorded. For logs, random
    values and the time, `logging`, `secrets` and `datetime` work as usual.
    """

    def __init__(self, primary: Object) -> None:
        metadata = primary.get("metadata", {})
        self.namespace: str | None = metadata.get("namespace")
        self._uid = metadata.get("uid")
        self._generation = metadata.get("generation")

    def get(self, kind: Kind, name: str, *, namespace: str | None = None) -> Object | None:
        """One object, by default in the primary's namespace."""
        text = cluster.get(_ref(Ref.to(self.new(kind, name, namespace=namespace))))
        return None if text is None else json.loads(text)

    def find(
        self, kind: Kind, *, namespace: str | None, labels: Labels | None = None
    ) -> list[Object]:
        """The matches by namespace and name. A namespace of None means all that are visible."""
        return [json.loads(text) for text in cluster.find(_query(kind, namespace, labels))]

    def count(self, kind: Kind, *, namespace: str | None, labels: Labels | None = None) -> int:
        """How many objects `find` would return, without copying them."""
        return cluster.count(_query(kind, namespace, labels))

    def owned(self, kind: Kind) -> list[Object]:
        """The objects with an owner reference to the primary, by namespace and name."""
        return [json.loads(text) for text in cluster.owned(types.Kind(kind.api_version, kind.kind))]

    def owns(self, target: Object) -> bool:
        """Whether the object has an owner reference to the primary."""
        owners = target["metadata"].get("ownerReferences") or []
        return any(owner["uid"] == self._uid for owner in owners)

    def new(
        self,
        kind: Kind,
        name: str,
        *,
        namespace: str | None = None,
        labels: dict[str, str] | None = None,
        **fields: object,
    ) -> Object:
        """An object to apply or create, by default in the primary's namespace."""
        metadata: Object = {"name": name}
        if not kind.cluster_scoped and (namespace := namespace or self.namespace):
            metadata["namespace"] = namespace
        if labels:
            metadata["labels"] = labels
        return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, **fields}

    def apply(self, child: Object) -> None:
        """Creates or updates a child, of which the plugin manages only the fields given here."""
        plan.apply(encode(child))

    def apply_once(self, kind: Kind, name: str, make: Callable[[], Object]) -> Object:
        """Keeps the child of this name as it is, or else applies what `make` returns.

        For a cluster-scoped primary `make` always runs, as it says which namespace is meant.
        """
        draft = None if self.namespace or kind.cluster_scoped else make()
        for child in self.owned(kind):
            ref = Ref.to(child)
            if ref.name == name and (draft is None or ref.namespace == Ref.to(draft).namespace):
                self.keep(child)
                return child
        child = draft or make()
        self.apply(child)
        return child

    def keep(self, child: Object | Ref) -> None:
        """Spares a child from `prune` without changing it."""
        plan.keep(_ref(Ref.to(child)))

    def prune(self) -> None:
        """Deletes every child that no step of this plan, earlier or later, applies or keeps."""
        plan.prune()

    def create(self, new: Object) -> None:
        """Makes an object that is no child: it gets no marks, and is not updated or pruned."""
        plan.create(encode(new))

    def patch(self, target: Object | Ref, merge_patch: Object) -> None:
        """Merge-patches an object read in this call. If it has changed, the plugin runs again."""
        plan.patch(_ref(Ref.to(target)), encode(merge_patch))

    def delete(self, target: Object | Ref) -> None:
        """Removes an object read in this call. A newer one with its name is safe."""
        plan.delete(_ref(Ref.to(target)))

    def set_status(self, status: Object) -> None:
        """Replaces the primary's status. Record it last, so that it claims no write that failed."""
        plan.set_status(encode(status))

    def set_condition(
        self, status: Object, type_: str, holds: bool | None, reason: str, message: str = ""
    ) -> None:
        """Puts a condition in `status`, which you then pass to `set_status`. None means Unknown.

        It keeps its transition time unless its state changes, so that it causes no needless write.
        """
        conditions = status["conditions"] = status.get("conditions") or []
        condition = next((one for one in conditions if one.get("type") == type_), None)
        if condition is None:
            conditions.append(condition := {"type": type_})
        state = "Unknown" if holds is None else str(bool(holds))
        if condition.get("status") != state or not condition.get("lastTransitionTime"):
            condition["lastTransitionTime"] = self.now().strftime("%Y-%m-%dT%H:%M:%SZ")
        condition.update(status=state, reason=reason, message=message[:_MAX_CONDITION_MESSAGE])
        if self._generation:
            condition["observedGeneration"] = self._generation

    def set_finalizer(self, held: bool) -> None:
        """Takes the manifest's finalizer before every other step, or releases it after them all."""
        plan.set_finalizer(held)

    def event(
        self,
        severity: Literal["Normal", "Warning"],
        reason: str,
        note: str,
        *,
        regarding: Object | Ref | None = None,
    ) -> None:
        """Reports an Event, by default about the primary. Repeats are merged."""
        target = None if regarding is None else _ref(Ref.to(regarding))
        plan.event(plan.Severity[severity.upper()], reason, note, target)

    def requeue_after(self, delay: timedelta) -> None:
        """Sets a timer for the next call, which a change can bring forward."""
        # Rounded up, so that the call does not come just before what it waits for.
        plan.requeue_after(max(0, -(-delay // timedelta(milliseconds=1))))

    def now(self) -> datetime:
        """The time in UTC, which stands still during a call."""
        return _EPOCH + timedelta(milliseconds=context.now())

    def random_bytes(self, length: int) -> bytes:
        """Unpredictable bytes, fit for a password. To keep the first ones, use `apply_once`."""
        return context.random_bytes(length)


def _ref(ref: Ref) -> "types.ObjectRef":
    return types.ObjectRef(types.Kind(ref.api_version, ref.kind), ref.namespace, ref.name)


def _query(kind: Kind, namespace: str | None, labels: Labels | None) -> "cluster.Query":
    tests = [cluster.LabelRequirement(key, _test(test)) for key, test in (labels or {}).items()]
    return cluster.Query(types.Kind(kind.api_version, kind.kind), namespace, tests)


def _test(test: LabelTest) -> "cluster.LabelTest":
    if isinstance(test, str):
        return cluster.LabelTest_OneOf([test])
    if isinstance(test, OneOf):
        return cluster.LabelTest_OneOf(list(test.values))
    if isinstance(test, NoneOf):
        return cluster.LabelTest_NoneOf(list(test.values))
    if not isinstance(test, Presence):
        raise TypeError(f"a label test is a string, OneOf, NoneOf, PRESENT or ABSENT, not {test!r}")
    return cluster.LabelTest_Present() if test is PRESENT else cluster.LabelTest_Absent()
