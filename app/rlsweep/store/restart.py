"""All that a run needs to carry on: its last two resume checkpoints, and its replay.

The replay is saved in pieces, each with the slots written since the last. So a save costs what has been added, the
disk holds one copy, and a save that is cut short spoils nothing. A piece goes once the ring has overwritten all of it.
"""

from pathlib import Path
from typing import Any

import torch

from rlsweep.experience.rings import Rings, has_rings, without_rings
from rlsweep.state import State, without_replay
from rlsweep.store import checkpoints
from rlsweep.store.files import is_whole_archive
from rlsweep.store.run import RunFolder


class Restart:
    def __init__(self, folder: RunFolder, run: int) -> None:
        """`run` is its row in the state."""
        self._folder, self._run = folder, run
        self._pieces: dict[int, list[int]] = {}  # by the step of its save: the rings' mark
        self._step: int | None = None

    def _piece_path(self, step: int) -> Path:
        return self._folder.path / "checkpoints" / f"replay-{step}.pt"

    def save(self, state: State, step: int, for_good: bool, **facts: Any) -> None:
        """A run's last save, `for_good`, leaves nothing older behind."""
        kept = [] if for_good else [self._folder.resume_path(self._step or 0), *map(self._piece_path, self._pieces)]
        if not has_rings(state):
            self._pieces = {}
        elif step not in self._pieces:
            self._add_piece(Rings(state, self._run), step)
        checkpoints.save(self._folder.resume_path(step), without_rings(state), self._run, pieces=self._pieces, **facts)
        if step != self._step or for_good:
            kept += [self._folder.resume_path(step), *map(self._piece_path, self._pieces)]
            for pattern in "resume-*.pt", "replay-*.pt", ".*.pt":  # the last are drafts that a kill left behind
                for path in set(self._folder.path.glob(f"checkpoints/{pattern}")) - set(kept):
                    path.unlink()
        self._step = step

    def _add_piece(self, rings: Rings, step: int) -> None:
        env, slot, contents = rings.since(self._pieces[max(self._pieces)] if self._pieces else None)
        values = {name: torch.from_numpy(each) for name, each in contents.items()}
        checkpoints.write(self._piece_path(step), copy=torch.tensor(env), slot=torch.tensor(slot), values=values)
        self._pieces = {old: mark for old, mark in self._pieces.items() if rings.has_any_from_before(mark)}
        self._pieces[step] = rings.mark

    def restore(self, state: State, step: int) -> dict[str, Any]:
        """Returns the facts that were saved."""
        facts = checkpoints.load(self._folder.resume_path(step))
        rows, self._pieces, self._step = facts.pop("state"), facts.pop("pieces"), step
        if has_rings(state) and not (self._pieces and all(is_whole_archive(self._piece_path(s)) for s in self._pieces)):
            state, rows, self._pieces = without_replay(state), without_replay(rows), {}
            facts["lost_its_replay"] = True
        checkpoints.restore(without_rings(state), self._run, dict(rows))
        for piece in (checkpoints.load(self._piece_path(old)) for old in sorted(self._pieces)):
            contents = {name: each.numpy() for name, each in piece["values"].items()}
            Rings(state, self._run).put(piece["copy"].numpy(), piece["slot"].numpy(), contents)
        return facts
