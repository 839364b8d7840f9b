"""The SDK's values as the contract's types."""

import sys
from typing import TYPE_CHECKING

from .objects import Kind, Object, Ref
from .query import PRESENT, Labels, LabelTest, NoneOf, OneOf, Presence

if TYPE_CHECKING or sys.platform == "wasi":
    from wit_world.imports import cluster, types


def kind(of: Kind) -> "types.Kind":
    return types.Kind(of.api_version, of.kind)


def ref(target: Object | Ref) -> "types.ObjectRef":
    to = Ref.to(target)
    return types.ObjectRef(types.Kind(to.api_version, to.kind), to.namespace, to.name)


def query(of: Kind, namespace: str | None, labels: Labels | None) -> "cluster.Query":
    tests = [cluster.LabelRequirement(key, _test(test)) for key, test in (labels or {}).items()]
    return cluster.Query(kind(of), namespace, tests)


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
