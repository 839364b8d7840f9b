"""Label queries. They are built from values, so no label can change their meaning."""

from collections.abc import Mapping
from enum import Enum
from typing import TypeAlias


class OneOf:
    """The label is present, with one of these values."""

    def __init__(self, *values: str) -> None:
        self.values = values


class NoneOf:
    """The label is absent, or has none of these values."""

    def __init__(self, *values: str) -> None:
        self.values = values


class Presence(Enum):
    """Whether a label must be there, whatever its value."""

    PRESENT = "present"
    ABSENT = "absent"


PRESENT = Presence.PRESENT
ABSENT = Presence.ABSENT

LabelTest: TypeAlias = str | OneOf | NoneOf | Presence
Labels: TypeAlias = Mapping[str, LabelTest]
"""Tests that must all pass, by label key. A `matchLabels` is one as it stands."""
