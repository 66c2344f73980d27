"""Works a thing out once for each distinct piece of hardware."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from fleetcap.query.host import Host

_REMEMBERED = 20_000

_Subject = TypeVar("_Subject")
_Value = TypeVar("_Value")


def once_for_each(
    key_of: Callable[[_Subject], Hashable], work_out: Callable[[_Subject], _Value]
) -> Callable[[_Subject], _Value]:
    """Keeps the first subject of each key alive, so that a key may hold the id of a part of it."""
    known: dict[Hashable, tuple[_Value, _Subject]] = {}

    def value_for(subject: _Subject) -> _Value:
        key = key_of(subject)
        if (found := known.get(key)) is None:
            if len(known) >= _REMEMBERED:
                known.clear()
            found = known[key] = work_out(subject), subject
        return found[0]

    return value_for


def gpus_key(host: Host) -> int:
    """Twins share one tuple of GPUs, which is slow to hash."""
    return id(host.gpus)
