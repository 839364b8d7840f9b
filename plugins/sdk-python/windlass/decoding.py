"""Reads JSON into dataclasses, and names the field that does not fit."""

import dataclasses
import functools
import re
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from .errors import PermanentError

T = TypeVar("T")

_JSON_NAMES: dict[object, str] = {
    str: "a string",
    int: "an integer",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a map",
    NoneType: "null",
}


def decode(shape: type[T], value: object, path: str, *, strict: bool = False) -> T:
    """Reads `value`, which was found at `path`, as a `shape`, or raises `PermanentError`.

    A shape is a dataclass, list, dict, union, Literal, Any or JSON scalar type. A field `max_age`
    reads the key `maxAge`, and null counts as absent. With `strict`, an unknown key is an error.
    """
    return cast(T, _decode(shape, value, path, strict))


def _decode(shape: Any, value: Any, path: str, strict: bool) -> object:
    origin, arguments = get_origin(shape) or shape, get_args(shape)
    if shape is Any:
        return value
    if origin in (Union, UnionType):
        return _decode_union(arguments, value, path, strict)
    if origin is Literal:
        if value not in arguments:
            raise PermanentError(f"{path}: expected one of {', '.join(map(repr, arguments))}")
        return value
    if dataclasses.is_dataclass(origin):
        return _decode_dataclass(shape, _expect(dict, value, path), path, strict)
    _expect(origin, value, path)
    if origin is list and arguments:
        return [_decode(arguments[0], item, f"{path}[{i}]", strict) for i, item in enumerate(value)]
    if origin is dict and arguments:
        return {k: _decode(arguments[1], item, f"{path}.{k}", strict) for k, item in value.items()}
    return value


def _expect(wanted: Any, value: Any, path: str) -> Any:
    if wanted not in _JSON_NAMES:
        raise TypeError(f"{path}: JSON cannot be read as {wanted}")
    if type(value) is not wanted and not (wanted is float and type(value) is int):
        # The value itself may be secret.
        found = _JSON_NAMES.get(type(value), type(value).__name__)
        raise PermanentError(f"{path}: expected {_JSON_NAMES[wanted]}, found {found}")
    return value


def _decode_union(options: tuple[Any, ...], value: Any, path: str, strict: bool) -> object:
    errors = []
    for option in options:
        try:
            return _decode(option, value, path, strict)
        except PermanentError as error:
            errors.append(error)
    raise errors[0]


def _decode_dataclass(shape: Any, value: dict[str, Any], path: str, strict: bool) -> object:
    fields = fields_by_key(shape)
    if strict and (unknown := [key for key in value if key not in fields]):
        expected = ", ".join(fields) or "none"
        raise PermanentError(f"{path}.{unknown[0]}: unknown field; expected {expected}")
    found = {}
    for key, (field, hint) in fields.items():
        if value.get(key) is not None:
            found[field.name] = _decode(hint, value[key], f"{path}.{key}", strict)
        elif field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
            if NoneType not in get_args(hint):
                raise PermanentError(f"{path}.{key}: missing field")
            found[field.name] = None
    return shape(**found)


@functools.cache
def fields_by_key(shape: Any) -> dict[str, tuple[dataclasses.Field[Any], Any]]:
    """A dataclass's fields and their types, by JSON key."""
    hints = get_type_hints(shape)
    return {
        re.sub(r"_(.?)", lambda match: match[1].upper(), field.name): (field, hints[field.name])
        for field in dataclasses.fields(shape)
        if field.init
    }
