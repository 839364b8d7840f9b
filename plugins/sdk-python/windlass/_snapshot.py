"""Imports the plugin at build time, and undoes what a snapshot of the interpreter gets wrong.

Every call starts from a copy of the same memory, with no files to import from or to quote.
"""

import importlib
import linecache
import logging
import random
import sys
from typing import Any

from wit_world.imports import context

# The standard library imports these only when they are first needed.
_IMPORTED_LATE = ["_strptime", "ast", "encodings.ascii", "encodings.latin_1", "unicodedata"]

# Where componentize-py mounts the first folder of the Python path.
PROJECT = "/0/"

_unseeded: list[random.Random] = []


class _HostLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR:
            level = context.Level.ERROR
        elif record.levelno >= logging.WARNING:
            level = context.Level.WARN
        else:
            level = context.Level.INFO if record.levelno >= logging.INFO else context.Level.DEBUG
        context.log(level, printable(self.format(record)))


def printable(text: str) -> str:
    """Without lone surrogates, which the contract's strings cannot hold."""
    return text.encode(errors="replace").decode()


def import_plugin() -> None:
    """Runs at build time."""
    for name in _IMPORTED_LATE:
        importlib.import_module(name)
    logging.root.setLevel(logging.DEBUG)
    seed = random.Random.seed

    def note_unseeded(self: random.Random, a: Any = None, version: int = 2) -> None:
        if a is None:
            _unseeded.append(self)
        seed(self, a, version)

    random.Random.seed = note_unseeded  # type: ignore[method-assign]
    importlib.import_module("plugin")
    random.Random.seed = seed  # type: ignore[method-assign]
    logging.root.handlers = [_HostLog()]
    _keep_source_lines()


def _keep_source_lines() -> None:
    for module in list(sys.modules.values()):
        path = getattr(module, "__file__", None) or ""
        if path.startswith(PROJECT) and (lines := linecache.getlines(path)):
            # Without a modification time, an entry is never checked against its file.
            linecache.cache[path] = (0, None, lines, path)


def reseed() -> None:
    """Runs before each call, which would otherwise draw the same numbers as every other."""
    random.seed()
    for generator in _unseeded:
        generator.seed()
