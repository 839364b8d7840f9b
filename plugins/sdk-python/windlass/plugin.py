"""The class that an author extends."""

import dataclasses
import inspect
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypeVar

from .context import Context
from .decoding import fields_by_key
from .manifest import Manifest
from .objects import Object, WriteFailure


class Plugin(ABC):
    """A controller. Make it a dataclass, and its fields are read from `settings` in plugin.yaml.

    No state survives from one call to the next. Module-level code runs once, at build time.
    """

    @abstractmethod
    def manifest(self) -> Manifest:
        """What the plugin uses. Raising `PermanentError` rejects the settings."""

    @abstractmethod
    def reconcile(self, cx: Context, primary: Object, /) -> None:
        """Decides what should change. The primary is empty if the manifest names none."""

    def report_failure(  # noqa: B027 - optional
        self, cx: Context, primary: Object, failures: Sequence[WriteFailure], /
    ) -> None:
        """Follows a plan whose writes failed. It may read, set the status and report events."""


P = TypeVar("P", bound=type[Plugin])

exported: list[type[Plugin]] = []


def export(plugin: P) -> P:
    """Makes this class the component's plugin. Put it above `@dataclass`."""
    for method in (plugin.manifest, plugin.reconcile, plugin.report_failure):
        # Calling one would run none of its body, and pass for an empty plan.
        if (
            inspect.iscoroutinefunction(method)
            or inspect.isgeneratorfunction(method)
            or inspect.isasyncgenfunction(method)
        ):
            raise TypeError(f"{method.__qualname__} must be a plain def, with no async or yield")
    if "__dataclass_fields__" not in vars(plugin):
        dataclasses.dataclass(plugin)
    # Done now, it is in the snapshot and costs no call anything.
    fields_by_key(plugin)
    exported.append(plugin)
    return plugin
