"""The update methods: which children to write now, and which to delete and make anew."""

import logging
from dataclasses import dataclass, field
from datetime import datetime

from windlass import Object

from .last_applied import content, has_drifted, is_outdated
from .schemas import member, unknown_fields

_ROLLING = ("RollingInPlace", "RollingRecreate")
# A controller gives a new object its first status within seconds, if it ever does.
_FIRST_STATUS_SECONDS = 60


@dataclass
class Child:
    wanted: Object
    live: Object | None
    strategy: Object
    schema: Object

    @property
    def method(self) -> str:
        return self.strategy.get("method") or "OnDelete"

    def status_due_in(self, now: datetime) -> float:
        """The seconds for which its first status is still worth waiting for."""
        if self.live is None:
            return _FIRST_STATUS_SECONDS
        if self.live.get("status") or member(self.schema, "status") is None:
            return 0
        age = now - datetime.fromisoformat(self.live["metadata"]["creationTimestamp"])
        return max(0, _FIRST_STATUS_SECONDS - age.total_seconds())

    def __str__(self) -> str:
        return f"{self.wanted['kind']} {self.wanted['metadata']['name']}"


@dataclass
class Updates:
    apply: list[Object] = field(default_factory=list)
    delete: list[Object] = field(default_factory=list)
    # How far a rolling update has got, as Metacontroller's condition `Updated`.
    condition: Object = field(default_factory=dict)

    def replace(self, child: Child) -> None:
        if child.live and child.method.endswith("Recreate") and _could_be_made(child, child.live):
            self.delete.append(child.live)
        else:
            self.apply.append(child.wanted)


def is_rolling(strategy: Object | None) -> bool:
    return (strategy or {}).get("method") in _ROLLING


def plan_updates(children: list[Child]) -> Updates:
    updates = Updates()
    behind: list[Child] = []
    rest: list[Child] = []
    for child in children:
        live, queue = child.live, rest
        if live is None:
            updates.apply.append(child.wanted)
        elif child.method == "OnDelete" or "deletionTimestamp" in live["metadata"]:
            pass
        elif child.method == "InPlace":
            updates.apply.append(child.wanted)
        elif not is_outdated(live, child.wanted):
            # One that Metacontroller made is left unwritten, since much of a Pod cannot change.
            if _was_applied(live) or has_drifted(live, child.wanted):
                updates.apply.append(child.wanted)
        elif child.method == "Recreate":
            updates.replace(child)
        else:
            queue = behind
        if is_rolling(child.strategy):
            queue.append(child)

    if not behind:
        state = ("True", "OnLatestRevision", "every child is up to date")
    elif obstacle := next(filter(None, map(_why_unready, rest)), None):
        state = ("False", "RolloutWaiting", obstacle)
    else:
        updates.replace(behind[0])
        state = ("False", "RolloutProgressing", f"updating {behind[0]}")
    keys = ("type", "status", "reason", "message")
    updates.condition = dict(zip(keys, ("Updated", *state), strict=True))
    return updates


def _could_be_made(child: Child, live: Object) -> bool:
    """If in doubt, an update lets the server judge, and its refusal costs no working child."""
    # What the live child has, a newer server has added to the kind.
    added = unknown_fields(child.schema, live)
    if unknown := unknown_fields(child.schema, content(child.wanted)) - added:
        fix = "if its kind has that field, add it there"
        logging.warning("%s is not made anew: schemas.json lacks %s; %s", child, min(unknown), fix)
    return not unknown


def _was_applied(live: Object) -> bool:
    return "windlass.dev/managed-by" in (live["metadata"].get("labels") or {})


def _why_unready(child: Child) -> str | None:
    """Why a rolling update may not go on past this child."""
    if child.live is None or "deletionTimestamp" in child.live["metadata"]:
        return f"missing child {child}"
    status = child.live.get("status") or {}
    seen, generation = status.get("observedGeneration"), child.live["metadata"].get("generation", 0)
    if child.method == "RollingInPlace" and isinstance(seen, int) and 0 < seen < generation:
        return f"child {child} has not observed its latest spec"
    for check in (child.strategy.get("statusChecks") or {}).get("conditions") or []:
        required = {key: value for key, value in check.items() if value is not None}
        if not any(required.items() <= it.items() for it in status.get("conditions") or []):
            return f"child {child} failed the status check of its condition {check['type']}"
    return None
