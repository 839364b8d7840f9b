"""The other clusters that the grants give to a plugin with `member_uses`."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeAlias

MemberState: TypeAlias = Literal["ready", "connecting", "unreachable", "refused"]


@dataclass(frozen=True)
class Member:
    """One member cluster. To read or write there, pass its name to `Context.member`.

    Attributes:
        labels: Those of its Secret.
        state: `connecting` lasts a moment after a start or a new credential, so change nothing
            because of it. `refused` needs a person to fix its kubeconfig, rights or kinds.
        message: Why it is not ready; empty if it is.
        since: When it became ready, or ceased to be. Never before this version started.
    """

    name: str
    labels: Mapping[str, str]
    state: MemberState
    message: str
    since: datetime
