"""What every agent looks like to whoever plays it."""

import math
from typing import Protocol, runtime_checkable

import numpy as np
from torch import Tensor

from rlsweep.envs import Spaces
from rlsweep.nn.backend import Backend
from rlsweep.nn.channel_standardiser import ChannelStandardiser
from rlsweep.nn.image_normaliser import ImageNormaliser
from rlsweep.nn.normaliser import Normaliser, Standardiser
from rlsweep.nn.settings import Network
from rlsweep.state import State
from rlsweep.streams import Streams


class Policy(Protocol):
    @property
    def state(self) -> State:
        """The whole agent: weights and normaliser."""

    def blank_memory(self, copies: int) -> Tensor | None:
        """What it remembers at the start of an episode: zeros [runs, copies, size], or None if it has no memory."""

    def act(
        self, observation: np.ndarray, memory: Tensor | None, streams: Streams | None = None
    ) -> tuple[np.ndarray, Tensor | None]:
        """From `Envs.observation` to an action for `Envs.step`, greedy unless given streams to sample from."""


@runtime_checkable
class Exportable(Policy, Protocol):
    prepare: Normaliser

    def decide(self, inputs: Tensor, memory: Tensor | None, sample: bool) -> tuple[Tensor, Tensor | None]:
        """`act` in tensors, from what `prepare` gives."""


class Exploring(Policy, Protocol):
    """For filling a replay."""

    prepare: Normaliser

    def explore(self, observation: np.ndarray, epsilon: np.ndarray | float, streams: Streams) -> np.ndarray:
        """An action to learn from, which with chance epsilon is a random one."""


def normaliser_for(network: Network, spaces: Spaces, enabled: bool, runs: int, backend: Backend) -> Normaliser:
    if not enabled:
        return Normaliser(backend)
    if images := network.images(spaces):
        return ChannelStandardiser(runs, spaces, images, network.variance_epsilon, backend)
    size = math.prod(spaces.observation_shape)
    learned = spaces.mask.start if spaces.mask else size
    if spaces.pixels:
        return ImageNormaliser(runs, size, learned, backend)
    return Standardiser(runs, size, learned, network.variance_epsilon, backend)
