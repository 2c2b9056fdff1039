"""The `network` config group, and the names that algorithms' settings use."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from rlsweep import envs
from rlsweep.errors import UsageError
from rlsweep.settings import Count

OptimiserName = Literal["adam", "rmsprop", "rmsprop_tf", "rmsprop_deepmind"]


@dataclass(frozen=True)
class Network:
    kind: Literal["auto", "mlp", "cnn", "lstm", "cnn_lstm"]
    hidden: tuple[Count, ...]
    activation: Literal["tanh", "relu"]
    filters: tuple[Count, Count, Count]
    cnn_features: Count
    memory: Count
    orthogonal: bool

    @property
    def recurrent(self) -> bool:
        return self.kind in ("lstm", "cnn_lstm")

    def convolutional(self, spaces: envs.Spaces) -> bool:
        return spaces.pixels if self.kind == "auto" else self.kind in ("cnn", "cnn_lstm")

    def check(self, spaces: envs.Spaces) -> None:
        if self.convolutional(spaces) and not spaces.pixels:
            raise UsageError(
                f"network={self.kind} needs uint8 images of at least 36x36 pixels, but the observations have shape "
                f"{spaces.observation_space.shape}. Did you mean network={'lstm' if self.recurrent else 'mlp'}?"
            )

    def require_dense(self, algorithm: str, spaces: envs.Spaces) -> None:
        if self.recurrent or spaces.pixels:
            raise UsageError(f"{algorithm} takes neither images nor a network with memory. Did you mean algorithm=ppo?")
