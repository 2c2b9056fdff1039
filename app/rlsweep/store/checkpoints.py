"""One run's rows of a `State`, on disk. A checkpoint holds tensors and plain values only: loading one runs no code."""

import os
from pathlib import Path
from typing import Any

import torch

from rlsweep.errors import UsageError
from rlsweep.state import State, without_replay
from rlsweep.store.files import FORMAT, check_format, replacing


def save(path: Path, state: State, run: int, **facts: Any) -> None:
    # Copied, because torch.save would write all the memory behind a view: the other runs too.
    rows = {name: torch.as_tensor(value)[run].to("cpu", copy=True) for name, value in state.items()}
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as draft, draft.open("wb") as file:
        torch.save({"format": FORMAT, "state": rows, **facts}, file)
        file.flush()
        os.fsync(file.fileno())


def load(path: Path) -> dict[str, Any]:
    """The facts that were saved, and the rows under `state`."""
    return check_format(torch.load(path, map_location="cpu", weights_only=True), path)


def restore(state: State, run: int, rows: dict[str, torch.Tensor]) -> None:
    if without_replay(rows).keys() == rows.keys():
        state = without_replay(state)  # it fills up again
    if different := state.keys() ^ rows.keys():
        raise UsageError(
            f"The checkpoint does not fit this agent: only one of them has {', '.join(sorted(different))}."
        )
    for name, value in state.items():
        if 0 in value.shape and isinstance(value, torch.Tensor):
            value.resize_(len(value), *rows[name].shape)  # a record that grows, and is empty in a new trainer
        torch.as_tensor(value)[run] = rows[name]
