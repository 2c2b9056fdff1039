"""The `network` config group, and the names that algorithms' settings use."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from rlsweep import envs
from rlsweep.errors import UsageError
from rlsweep.loading import load_class
from rlsweep.settings import Count, Positive

Activation = Literal["tanh", "relu", "selu"]
OptimiserName = Literal["adam", "rmsprop", "rmsprop_tf", "rmsprop_deepmind"]


@dataclass(frozen=True)
class Network:
    kind: Literal["auto", "mlp", "cnn", "lstm", "cnn_lstm"]
    module: str | None
    kwargs: dict[str, Any]
    hidden: tuple[Count, ...]
    activation: Activation
    last_activation: Activation
    normalisation: Literal["none", "layer", "batch"]
    residual: bool
    shared: bool
    filters: tuple[Count, Count, Count]
    cnn_features: Count
    memory: Count
    orthogonal: bool
    variance_epsilon: Positive

    @property
    def recurrent(self) -> bool:
        return self.kind in ("lstm", "cnn_lstm")

    def convolutional(self, spaces: envs.Spaces) -> bool:
        return not self.module and (spaces.pixels if self.kind == "auto" else self.kind in ("cnn", "cnn_lstm"))

    def widths(self, spaces: envs.Spaces) -> list[int]:
        """Of a plain dense policy, from the observation to the action."""
        return [*spaces.observation_shape, *self.hidden, sum(spaces.choices) or spaces.action_size]

    def check(self, spaces: envs.Spaces) -> None:
        if self.module:
            load_class(self.module, "network.module")
        elif self.kwargs:
            raise UsageError("network.kwargs is for a module of your own, and network.module names none.")
        if self.convolutional(spaces) and not spaces.pixels:
            raise UsageError(
                f"network={self.kind} needs uint8 images of at least 36x36 pixels, but the observations have shape "
                f"{spaces.observation_space.shape}. Did you mean network={'lstm' if self.recurrent else 'mlp'}?"
            )

    def unused(self, spaces: envs.Spaces) -> dict[str, str]:
        """Its settings that have no effect here, each with the reason."""
        unused = {} if self.recurrent else {"memory": "there is no LSTM; add network=lstm"}
        if self.convolutional(spaces):
            names = "hidden", "last_activation", "shared", *(() if self.residual else ("activation",))
            unused |= dict.fromkeys(names, "the network is convolutional")
        else:
            unused |= dict.fromkeys(("filters", "cnn_features"), "the network has no convolutions")
            names = "last_activation", *(() if self.residual else ("activation",))
            unused |= dict.fromkeys(() if self.hidden else names, "it has no hidden layers")
        return {f"network.{name}": reason for name, reason in unused.items()}

    def require_no_memory(self, algorithm: str) -> None:
        if self.recurrent:
            raise UsageError(
                f"{algorithm} has no memory, so it cannot use network={self.kind}. Did you mean algorithm=ppo?"
            )

    def require_dense(self, algorithm: str, spaces: envs.Spaces) -> None:
        if self.recurrent or (spaces.pixels and not self.module):
            raise UsageError(f"{algorithm} takes neither images nor a network with memory. Did you mean algorithm=ppo?")
