"""A replay's rings as they appear in a trainer's state, for whoever saves them in pieces."""

import numpy as np

from rlsweep.state import REPLAY, State, within

_RINGS, _WRITTEN = f"{REPLAY}.ring", f"{REPLAY}.written"  # [runs, envs, slots, ...] and [runs, envs]


def has_rings(state: State) -> bool:
    return _WRITTEN in state


def without_rings(state: State) -> State:
    return {name: value for name, value in state.items() if not name.startswith(f"{_RINGS}.")}


class Rings:
    """One run's. A mark says how far each environment's ring had been written."""

    def __init__(self, state: State, run: int) -> None:
        self._rings = {name: ring[run] for name, ring in within(state, _RINGS).items()}
        self._written, self._slots = state[_WRITTEN][run], self._rings["frames"].shape[1]

    @property
    def mark(self) -> list[int]:
        return self._written.tolist()

    @property
    def bytes_in_use(self) -> int:
        return int(np.minimum(self._written, self._slots).sum()) * sum(x[0, 0].nbytes for x in self._rings.values())

    def has_any_from_before(self, mark: list[int]) -> bool:
        return bool((mark > self._written - self._slots).any())

    def since(self, mark: list[int] | None) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        """The environment, the slot and the contents of all that has been written."""
        newest = np.array(mark or 0) - 1  # which gets its action a step later
        start = np.maximum(np.maximum(newest, self._written - self._slots), 0)
        env = np.repeat(np.arange(len(start)), self._written - start)
        slot = np.concatenate(list(map(np.arange, start, self._written, strict=True))) % self._slots
        return env, slot, {name: ring[env, slot] for name, ring in self._rings.items()}

    def put(self, env: np.ndarray, slot: np.ndarray, contents: dict[str, np.ndarray]) -> None:
        for name, ring in self._rings.items():
            ring[env, slot] = contents[name]
