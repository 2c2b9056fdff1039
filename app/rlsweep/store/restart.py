"""All that a run needs to carry on: its last two resume checkpoints, and its replay.

The replay is saved in pieces, each with the slots written since the last. So a save costs what has been added, the
disk holds one copy, and a save that is cut short spoils nothing. A piece goes once the ring has overwritten all of it.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from rlsweep.state import REPLAY, State, within, without_replay
from rlsweep.store import checkpoints
from rlsweep.store.files import is_whole_archive
from rlsweep.store.run import RunFolder

_RINGS, _WRITTEN = f"{REPLAY}.ring", f"{REPLAY}.written"  # [runs, copies, slots, ...] and [runs, copies]


class Restart:
    def __init__(self, folder: RunFolder, run: int) -> None:
        """`run` is its row in the state."""
        self._folder, self._run = folder, run
        self._pieces: dict[int, list[int]] = {}  # by the step of its save: how far each copy's ring had been written
        self._step: int | None = None

    def _piece_path(self, step: int) -> Path:
        return self._folder.path / "checkpoints" / f"replay-{step}.pt"

    def save(self, state: State, step: int, for_good: bool, **facts: Any) -> None:
        """A run's last save, `for_good`, leaves nothing older behind."""
        kept = [] if for_good else [self._folder.resume_path(self._step or 0), *map(self._piece_path, self._pieces)]
        if _WRITTEN not in state:
            self._pieces = {}
        elif step not in self._pieces:
            self._add_piece(within(state, _RINGS), state[_WRITTEN][self._run], step)
        checkpoints.save(self._folder.resume_path(step), _without_rings(state), self._run, pieces=self._pieces, **facts)
        if step != self._step or for_good:
            kept += [self._folder.resume_path(step), *map(self._piece_path, self._pieces)]
            for pattern in "resume-*.pt", "replay-*.pt", ".*.pt":  # the last are drafts that a kill left behind
                for path in set(self._folder.path.glob(f"checkpoints/{pattern}")) - set(kept):
                    path.unlink()
        self._step = step

    def _add_piece(self, rings: State, written: np.ndarray, step: int) -> None:
        slots = next(iter(rings.values())).shape[2]
        last = np.array(self._pieces[max(self._pieces)]) if self._pieces else 0
        start = np.maximum(np.maximum(last - 1, written - slots), 0)  # the newest slot gets its action a step later
        copy = np.repeat(np.arange(len(written)), written - start)
        slot = np.concatenate(list(map(np.arange, start, written))) % slots
        values = {name: torch.from_numpy(ring[self._run, copy, slot]) for name, ring in rings.items()}
        checkpoints.write(self._piece_path(step), copy=torch.tensor(copy), slot=torch.tensor(slot), values=values)
        self._pieces = {old: end for old, end in self._pieces.items() if (end > written - slots).any()}
        self._pieces[step] = written.tolist()

    def restore(self, state: State, step: int) -> dict[str, Any]:
        """Returns the facts that were saved."""
        facts = checkpoints.load(self._folder.resume_path(step))
        rows, self._pieces, self._step = facts.pop("state"), facts.pop("pieces"), step
        if _WRITTEN in state and not (
            self._pieces and all(is_whole_archive(self._piece_path(s)) for s in self._pieces)
        ):
            state, rows, self._pieces = without_replay(state), without_replay(rows), {}
            facts["lost_its_replay"] = True
        checkpoints.restore(_without_rings(state), self._run, dict(rows))
        for piece in (checkpoints.load(self._piece_path(old)) for old in sorted(self._pieces)):
            for name, ring in within(state, _RINGS).items():
                ring[self._run, piece["copy"].numpy(), piece["slot"].numpy()] = piece["values"][name].numpy()
        return facts


def replay_bytes(state: State, run: int) -> int:
    """Of the slots that are in use."""
    rings = within(state, _RINGS).values()
    return sum(int(np.minimum(state[_WRITTEN][run], ring.shape[2]).sum()) * ring[0, 0, 0].nbytes for ring in rings)


def _without_rings(state: State) -> State:
    return {name: value for name, value in state.items() if not name.startswith(f"{_RINGS}.")}
