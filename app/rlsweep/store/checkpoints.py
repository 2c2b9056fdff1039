"""One run's rows of a `State`, on disk. A checkpoint holds tensors and plain values only: loading one runs no code."""

import os
import pickle
from pathlib import Path
from typing import Any

import torch

from rlsweep.errors import UsageError
from rlsweep.state import State
from rlsweep.store.files import FORMAT, Damaged, check_format, is_whole_archive, replacing
from rlsweep.store.migrations import with_present_names


def save(path: Path, state: State, run: int, **facts: Any) -> None:
    # Copied, because torch.save would write all the memory behind a view: the other runs too.
    rows = {name: torch.as_tensor(value)[run].to("cpu", copy=True) for name, value in state.items()}
    write(path, state=rows, **facts)


def write(path: Path, **content: Any) -> None:
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as draft, draft.open("wb") as file:
        try:
            torch.save({"format": FORMAT, **content}, file)
        except RuntimeError as error:  # torch's own failure to tidy up hides a full disk
            raise (error.__context__ or error) from None
        file.flush()
        os.fsync(file.fileno())


def load(path: Path) -> dict[str, Any]:
    """The facts that were saved, and the rows under `state`."""
    try:
        if not is_whole_archive(path):
            raise EOFError
        content = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, IndexError, KeyError, OSError) as error:
        raise Damaged(f"{path} is damaged, or is not a checkpoint of tensors and plain values.") from error
    return check_format(content if isinstance(content, dict) else {}, path)


def load_agent(path: Path) -> dict[str, Any]:
    if "config" not in (content := load(path)):
        raise UsageError(f"{path} is for resuming. The agent is in latest.pt or best.pt.")
    return content


def restore(state: State, run: int, rows: dict[str, torch.Tensor]) -> None:
    rows = with_present_names(rows, state)
    if different := state.keys() ^ rows.keys():
        raise UsageError(f"The checkpoint does not fit: only it or the agent has {', '.join(sorted(different))}.")
    for name, value in state.items():
        if 0 in value.shape and isinstance(value, torch.Tensor):
            # A record that grows, and is empty in a new trainer.
            value.set_(value.new_zeros(len(value), *rows[name].shape))  # type: ignore[call-overload]
        if value.shape[1:] != rows[name].shape:
            raise UsageError(f"The checkpoint does not fit: its {name} has another shape than the agent's.")
        torch.as_tensor(value)[run] = rows[name]
