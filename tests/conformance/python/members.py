"""The greeting `members`: a copy in each member cluster. See ../README.md."""

from windlass import Context, Kind, Manifest, Member, MemberUnavailableError, Object, Use

CONFIG_MAPS = Kind("v1", "ConfigMap", "configmaps")


def manifest(probes: Kind) -> Manifest:
    return Manifest(
        name="conformance",
        version="1.0.0",
        primary=Use(probes, "status"),
        member_uses=[Use(CONFIG_MAPS, "read", "own")],
    )


def reconcile(cx: Context) -> None:
    notes = [visit(cx, member) for member in cx.members()]
    cx.prune()
    cx.set_status({"members": notes})


def visit(cx: Context, member: Member) -> Object:
    note = {"name": member.name, "state": member.state, "zone": member.labels.get("zone", "")}
    try:
        there = cx.member(member.name)
    except MemberUnavailableError:
        return {**note, "owned": 0}
    source = there.get(CONFIG_MAPS, "source") or {}
    data = {"member": member.name, "text": source.get("data", {}).get("text", "")}
    there.apply(there.new(CONFIG_MAPS, "copy", data=data))
    return {**note, "owned": len(there.owned(CONFIG_MAPS))}
