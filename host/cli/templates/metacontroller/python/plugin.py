"""Runs the Metacontroller hook in hooks/, as controller.json describes."""

import json
from collections.abc import Sequence
from pathlib import Path

from hook_adapter import server
from hook_adapter.project import Project
from hook_adapter.sync import reconcile, report_status

from windlass import Context, Manifest, Object, Plugin, WriteFailure, export

FOLDER = Path(__file__).parent
DESCRIPTION = json.loads((FOLDER / "controller.json").read_bytes())
SCHEMAS = json.loads((FOLDER / "schemas.json").read_bytes())
PROJECT = Project(DESCRIPTION, SCHEMAS, server.start(FOLDER / "hooks", **DESCRIPTION["hook"]))


class WrittenManifest(Manifest):
    """The one in controller.json."""

    def to_json(self) -> Object:
        return PROJECT.manifest


@export
class Adapter(Plugin):
    def manifest(self) -> Manifest:
        return WrittenManifest(name=PROJECT.manifest["name"], version=PROJECT.manifest["version"])

    def reconcile(self, cx: Context, parent: Object) -> None:
        reconcile(cx, PROJECT.controller_of(parent), parent)

    def report_failure(self, cx: Context, parent: Object, _: Sequence[WriteFailure]) -> None:
        report_status(cx, PROJECT.controller_of(parent), parent)
