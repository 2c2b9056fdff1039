"""How anything that must survive a restart exposes itself."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

State = Mapping[str, Any]
"""Named arrays or tensors, each with a leading run axis. They are the live ones, not copies, and are only ever
updated in place: saving a run reads its rows, and loading it writes them."""

REPLAY = "replay"
"""The part of a trainer's state that is too bulky to keep once its run has finished."""


@runtime_checkable
class Stateful(Protocol):
    @property
    def state(self) -> State: ...


def combine(**parts: Stateful | None) -> State:
    """The state of several parts, each under its name."""
    return {
        f"{prefix}.{name}": value
        for prefix, part in parts.items()
        if part is not None
        for name, value in part.state.items()
    }


def within(state: State, prefix: str) -> State:
    """The inverse of `combine`, for one part."""
    return {name.removeprefix(f"{prefix}."): value for name, value in state.items() if name.startswith(f"{prefix}.")}


def without_replay(state: State) -> State:
    return {name: value for name, value in state.items() if not name.startswith(f"{REPLAY}.")}
