"""What every agent looks like to whoever plays it."""

from typing import Protocol

import numpy as np
from torch import Tensor

from rlsweep.state import State
from rlsweep.streams import Streams


class Policy(Protocol):
    """Export also needs a normaliser as `prepare`, and `decide(inputs, memory, sample)`, which is `act` in tensors."""

    @property
    def state(self) -> State:
        """The whole agent: weights and normaliser."""

    def blank_memory(self, copies: int) -> Tensor | None:
        """What it remembers at the start of an episode: zeros [runs, copies, size], or None if it has no memory."""

    def act(
        self, observation: np.ndarray, memory: Tensor | None, streams: Streams | None = None
    ) -> tuple[np.ndarray, Tensor | None]:
        """From `Envs.observation` to an action for `Envs.step`, greedy unless given streams to sample from."""
