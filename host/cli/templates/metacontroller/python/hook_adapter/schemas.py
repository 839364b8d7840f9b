"""Foresees what the server will refuse, from a kind's entry in schemas.json.

A schema has `fields`, where `*` stands for any other name, and `required`. That of a list is that
of its items. Anything fits one that has no `fields`.
"""

from collections.abc import Iterator
from typing import Any

from windlass import Object


def member(schema: Object, name: str) -> Object | None:
    """The schema of a field, or None if there is no such field."""
    fields: dict[str, Object] = schema.get("fields", {"*": {}})
    return fields.get(name, fields.get("*"))


def unknown_fields(schema: Object, value: Object) -> set[str]:
    return {
        path + name
        for path, inner, members in _maps(schema, value, "")
        for name in members
        if member(inner, name) is None
    }


def lacks_required(schema: Object, value: Object) -> bool:
    return any(
        members.get(name) is None
        for _, inner, members in _maps(schema, value, "")
        for name in inner.get("required", [])
    )


def _maps(schema: Object | None, value: Any, path: str) -> Iterator[tuple[str, Object, Object]]:
    """Each map in a value that has a schema, after its path and that schema."""
    if schema and isinstance(value, list):
        for item in value:
            yield from _maps(schema, item, path)
    elif schema and isinstance(value, dict):
        yield path, schema, value
        for name, it in value.items():
            yield from _maps(member(schema, name), it, f"{path}{name}.")
