"""Standardising observations that have images among their parts."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from rlsweep.envs import Spaces
from rlsweep.envs.parts import Part
from rlsweep.jit import helper, kernel
from rlsweep.nn.backend import Backend
from rlsweep.nn.normaliser import LIMIT, Normaliser, spread
from rlsweep.state import State


@kernel
def _add_batch(x: np.ndarray, owner: np.ndarray, moments: np.ndarray) -> None:
    """Adds sums about the present mean, which for a first batch is one of its values."""
    runs, batch, features = x.shape
    for run in range(runs):
        own = moments[run]
        centre, first, second = np.empty(features), np.zeros(features), np.zeros(features)
        for feature in range(features):
            if own[owner[feature], 0] == 0:
                own[owner[feature], 1] = x[run, 0, feature]
        for feature in range(features):
            centre[feature] = own[owner[feature], 1]
        for row in range(batch):
            for feature in range(features):
                deviation = x[run, row, feature] - centre[feature]
                first[feature] += deviation
                second[feature] += deviation * deviation
        sums = np.zeros(own.shape)
        for feature in range(features):
            sums[owner[feature], 0] += batch
            sums[owner[feature], 1] += first[feature]
            sums[owner[feature], 2] += second[feature]
        for channel in range(len(own)):
            own[channel, 0] += sums[channel, 0]
            own[channel, 1] += sums[channel, 1] / own[channel, 0]
            own[channel, 2] += max(0.0, sums[channel, 2] - sums[channel, 1] ** 2 / own[channel, 0])


@helper
def _mean_and_scale(moments: np.ndarray, is_mask: bool, epsilon: float) -> tuple[float, float]:
    if is_mask:
        return 0.0, 1.0
    return moments[1], 1 / spread(moments, epsilon) if moments[0] > 1 else 0.0


@kernel
def _standardise(x: np.ndarray, owner: np.ndarray, moments: np.ndarray, epsilon: float, out: np.ndarray) -> None:
    runs, batch, features = x.shape
    of_channel, mean, scale = np.empty((moments.shape[1], 2)), np.empty(features), np.empty(features)
    for run in range(runs):
        for channel in range(len(of_channel)):
            of_channel[channel] = _mean_and_scale(moments[run, channel], channel == 0, epsilon)
        for feature in range(features):
            mean[feature], scale[feature] = of_channel[owner[feature], 0], of_channel[owner[feature], 1]
        for row in range(batch):
            for feature in range(features):
                value = np.float32((x[run, row, feature] - mean[feature]) * scale[feature])
                out[run, row, feature] = min(max(value, np.float32(-LIMIT)), np.float32(LIMIT))


class ChannelStandardiser(Normaliser):
    """Statistics for each channel of an image, so that a thing looks the same anywhere, and for each other feature."""

    def __init__(self, runs: int, spaces: Spaces, images: Sequence[Part], epsilon: float, backend: Backend) -> None:
        super().__init__(backend)
        leader = np.arange(spaces.frame_size)  # a feature with which each shares its statistics
        for part in images:
            channels, within = part.shape(1)[0], np.arange(part.size)
            channel = within % channels if part.channels_last else within // (part.size // channels)
            leader[part.columns] = part.columns.start + channel
        leader[spaces.parts[-1].columns.stop :] = -1  # the mask, which channel 0 leaves as it is
        owner = np.unique([-1, *leader], return_inverse=True)[1][1:]
        self._owner, self._epsilon = np.tile(owner, spaces.frames), epsilon
        self._moments = np.zeros((runs, owner.max() + 1, 3))
        self._moments[:, 0, 0] = 1

    @property
    def state(self) -> State:
        return {"moments": self._moments}

    def learn(self, observation: np.ndarray) -> None:
        _add_batch(observation, self._owner, self._moments)

    def on_host(self, observation: np.ndarray) -> np.ndarray:
        out = np.empty_like(observation)
        _standardise(observation, self._owner, self._moments, self._epsilon, out)
        return out

    def as_tensor_function(self) -> Callable[[Tensor], Tensor]:
        each = [[_mean_and_scale(own, at == 0, self._epsilon) for at, own in enumerate(run)] for run in self._moments]
        mean, scale = torch.tensor(np.array(each)[:, None, self._owner]).unbind(3)
        return lambda x: ((x - mean) * scale).clamp(-LIMIT, LIMIT).float()
