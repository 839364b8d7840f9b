"""One pass over a parent: asks the hook, and records what Metacontroller would write."""

import logging
from datetime import timedelta

from windlass import Context, Object

from .children import Children
from .last_applied import with_record
from .matching import grouped
from .project import Controller
from .related import related
from .schemas import lacks_required, member
from .updates import Child, is_rolling, plan_updates


def reconcile(cx: Context, controller: Controller, parent: Object) -> None:
    hook = _hook_for(controller, parent)
    cx.set_finalizer(hook is not None and controller.has_hook("finalize"))
    if hook is None:
        return
    children = Children(cx, controller, parent)
    # Adopting leads to another pass, in which the hook sees them.
    if orphans := children.orphans():
        for orphan in orphans:
            children.adopt(orphan)
        return

    answer = _ask(cx, controller, parent, hook, children)
    wanted = children.wanted(answer.get(_children_key(controller)) or [])
    updates = plan_updates(wanted)
    is_finalized = hook == "finalize" and answer.get("finalized") is True
    # The garbage collector sees to the children of a parent that is about to go.
    if not (is_finalized and "deletionTimestamp" in parent["metadata"]):
        children.remove_all_but(wanted)
        for child in updates.delete:
            cx.delete(child)
        for child in updates.apply:
            cx.apply(with_record(child))
    marks = {key: answer[key] for key in ("labels", "annotations") if answer.get(key)}
    if marks and controller.is_decorator:
        cx.patch(parent, {"metadata": marks})
    status = _status(controller, parent, answer, updates.condition)
    wait = _set_status(cx, controller, parent, status, wanted)
    if is_finalized:
        cx.set_finalizer(False)
    if delays := [it for it in (wait, answer.get("resyncAfterSeconds") or 0) if it > 0]:
        cx.requeue_after(timedelta(seconds=min(delays)))


def report_status(cx: Context, controller: Controller, parent: Object) -> None:
    """Metacontroller writes the status even if it could not write a child."""
    if hook := _hook_for(controller, parent):
        children = Children(cx, controller, parent)
        answer = _ask(cx, controller, parent, hook, children)
        wanted = children.wanted(answer.get(_children_key(controller)) or [])
        status = _status(controller, parent, answer, plan_updates(wanted).condition)
        _set_status(cx, controller, parent, status, wanted)


def _hook_for(controller: Controller, parent: Object) -> str | None:
    if controller.selects(parent) and "deletionTimestamp" not in parent["metadata"]:
        return "sync"
    return "finalize" if controller.has_hook("finalize") and controller.holds(parent) else None


def _children_key(controller: Controller) -> str:
    return "attachments" if controller.is_decorator else "children"


def _ask(
    cx: Context, controller: Controller, parent: Object, hook: str, children: Children
) -> Object:
    home = None if controller.is_v2(hook) else cx.namespace
    request = {
        "object" if controller.is_decorator else "parent": parent,
        _children_key(controller): grouped(children.observed(), home),
        "related": grouped(related(cx, controller, parent), home),
        "finalizing": hook == "finalize",
    }
    return controller.call(hook, request)


def _status(
    controller: Controller, parent: Object, answer: Object, updated: Object
) -> Object | None:
    status, added = answer.get("status"), {}
    if not controller.is_decorator:
        added["observedGeneration"] = parent["metadata"].get("generation")
        if any(is_rolling(rule.get("updateStrategy")) for rule in controller.child_rules):
            conditions = (status or {}).get("conditions") or []
            others = [it for it in conditions if it.get("type") != updated["type"]]
            added["conditions"] = [*others, updated]
    added = {key: it for key, it in added.items() if key not in controller.omitted_from_status}
    return {**(status or {}), **added} if status is not None or added else None


def _set_status(
    cx: Context, controller: Controller, parent: Object, status: Object | None, wanted: list[Child]
) -> float:
    """Returns the seconds for which it holds the status back, or 0."""
    if status is None or not controller.writes_status:
        return 0
    schema = member(controller.project.schema_of(parent), "status") or {}
    # A hook that copies its children's status has nothing to copy yet. Their change calls it again.
    if lacks_required(schema, status):
        for child in wanted:
            if wait := child.status_due_in(cx.now()):
                logging.info("the status lacks a required field, and waits for that of %s", child)
                return wait
    cx.set_status(status)
    return 0
