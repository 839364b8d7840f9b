"""Sends each primary to the method for its kind."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

from .context import Context
from .objects import Kind, Object, WriteFailure

Role: TypeAlias = Literal["reconcile", "report_failure"]
Route: TypeAlias = tuple[Role, str | None, str | None]
"""The method that a handler stands in for, and a primary's apiVersion and kind."""

R = TypeVar("R", bound=Callable[[Any, Context, Object], None])
F = TypeVar("F", bound=Callable[[Any, Context, Object, Sequence[WriteFailure]], None])

_MARK = "_windlass_routes"


def reconciles(kind: Kind, /, *others: Kind) -> Callable[[R], R]:
    """Makes a method take the place of `reconcile` for primaries of these kinds."""
    return _marker("reconcile", [kind, *others])


def reports_failure(kind: Kind, /, *others: Kind) -> Callable[[F], F]:
    """Makes a method take the place of `report_failure` for primaries of these kinds."""
    return _marker("report_failure", [kind, *others])


def _marker(role: Role, kinds: list[Kind]) -> Callable[[Any], Any]:
    for kind in kinds:
        if not isinstance(kind, Kind):
            raise TypeError(f"a handler needs kinds, as in @reconciles(PODS), not {kind!r}")

    def mark(method: Any) -> Any:
        added = [(role, kind.api_version, kind.kind) for kind in kinds]
        vars(method).setdefault(_MARK, []).extend(added)
        return method

    return mark


@functools.cache
def routes(plugin: type) -> dict[Route, str]:
    """The names of a class's handlers. A subclass's handler replaces its base's for that kind."""
    found: dict[Route, str] = {}
    for base in reversed(plugin.__mro__):
        own: dict[Route, str] = {}
        for name, member in vars(base).items():
            for route in getattr(member, "__dict__", {}).get(_MARK, []):
                if own.setdefault(route, name) != name:
                    raise TypeError(f"{own[route]} and {name} both handle {route[2]}; keep one")
        found |= own
    return found


def handler_name(plugin: type, role: Role, primary: Object) -> str:
    """The method to call for a primary, or for its entry in a manifest."""
    return routes(plugin).get((role, primary.get("apiVersion"), primary.get("kind")), role)
