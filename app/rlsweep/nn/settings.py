"""The `network` config group, and the names that algorithms' settings use."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from annotated_types import Ge

from rlsweep import envs
from rlsweep.envs.parts import Packing, Part, other_columns
from rlsweep.errors import UsageError
from rlsweep.loading import load_class
from rlsweep.settings import Count, Positive

Activation = Literal["tanh", "relu", "selu"]
OptimiserName = Literal["adam", "rmsprop", "rmsprop_95", "rmsprop_tf", "rmsprop_deepmind"]


@dataclass(frozen=True)
class Network:
    kind: Literal["auto", "mlp", "cnn", "lstm", "cnn_lstm"]
    module: str | None
    kwargs: dict[str, Any]
    by_name: bool
    hidden: tuple[Count, ...]
    activation: Activation
    last_activation: Activation
    normalisation: Literal["none", "layer", "batch"]
    residual: bool
    shared: bool
    filters: tuple[Count, Count, Count]
    cnn_features: Count
    smallest_grid: Annotated[int, Ge(3)] | None
    grid_filters: Count
    grid_features: Count
    memory: Count
    orthogonal: bool
    variance_epsilon: Positive

    @property
    def recurrent(self) -> bool:
        return self.kind in ("lstm", "cnn_lstm")

    def convolutional(self, spaces: envs.Spaces) -> bool:
        """Whether it is the Nature CNN, on one large image of bytes."""
        return spaces.pixels and not self.module and self.kind not in ("mlp", "lstm")

    def images(self, spaces: envs.Spaces) -> tuple[Part, ...]:
        """The parts of any other observation that it takes as images."""
        wanted = self.by_name if self.module else self.kind not in ("mlp", "lstm")
        if spaces.pixels or not wanted or not self.smallest_grid:
            return ()
        return tuple(part for part in spaces.parts if part.side >= self.smallest_grid)

    def packing(self, spaces: envs.Spaces) -> Packing | None:
        """For a replay, if any of its images came as bytes."""
        images = self.images(spaces)
        return Packing(images, spaces.frame_size) if any(part.byte_unit for part in images) else None

    def has_convolutions(self, spaces: envs.Spaces) -> bool:
        return self.convolutional(spaces) or bool(self.images(spaces) and not self.module)

    def takes_large_images(self, spaces: envs.Spaces) -> bool:
        if spaces.pixels:
            return bool(self.module) or self.convolutional(spaces)
        return any(part.is_large for part in self.images(spaces))

    def describe(self, spaces: envs.Spaces) -> str:
        """Its layers, in a line."""
        images, size = self.images(spaces), spaces.frames * spaces.frame_size
        if self.module:
            layers = [self.module + f" on {', '.join(part.name for part in spaces.parts)}" * self.by_name]
        elif self.convolutional(spaces):
            layers = [f"convolutions on {'x'.join(map(str, spaces.observation_shape))}"]
        elif images:
            each = [f"convolutions on {part.name} ({'x'.join(map(str, part.shape(spaces.frames)))})" for part in images]
            rest = sum(columns.stop - columns.start for columns in other_columns(images, spaces.frame_size))
            layers = [" and ".join(each + [f"a dense layer on {spaces.frames * rest:,} other inputs"] * bool(rest))]
        else:
            layers = [f"{size:,} input{'s' * (size > 1)}"]
        if self.hidden and not self.convolutional(spaces):
            layers.append(f"{'residual blocks' if self.residual else 'dense layers'} of {list(self.hidden)}")
        return ", then ".join(layers + [f"an LSTM of {self.memory}"] * self.recurrent)

    def widths(self, spaces: envs.Spaces) -> list[int]:
        """Of a plain dense policy, from the observation to the action."""
        return [*spaces.observation_shape, *self.hidden, sum(spaces.choices) or spaces.action_size]

    def check(self, spaces: envs.Spaces) -> None:
        if self.module:
            load_class(self.module, "network.module")
        elif self.kwargs or self.by_name:
            setting = "kwargs" if self.kwargs else "by_name"
            raise UsageError(f"network.{setting} is for a module of your own, and network.module names none.")
        elif self.kind in ("cnn", "cnn_lstm") and not self.has_convolutions(spaces):
            raise UsageError(
                f"network={self.kind} needs images or grids, but the observations are {spaces.observation_space}. "
                f"Did you mean network={'lstm' if self.recurrent else 'mlp'}?"
            )

    def unused(self, spaces: envs.Spaces) -> dict[str, str]:
        """Its settings that have no effect here, each with the reason."""
        unused = {} if self.recurrent else {"memory": "there is no LSTM; add network=lstm"}
        images = () if self.module else self.images(spaces)
        if all(part.is_large for part in images):
            unused |= dict.fromkeys(("grid_filters", "grid_features"), "the network has no convolutions on a grid")
        if not dataclasses.replace(self, smallest_grid=3).images(spaces):
            unused["smallest_grid"] = "the network takes no part of the observation as a grid"
        if self.convolutional(spaces):
            names = "hidden", "last_activation", "shared", *(() if self.residual else ("activation",))
            unused |= dict.fromkeys(names, "the network is convolutional")
        else:
            if not any(part.is_large for part in images):
                unused |= dict.fromkeys(("filters", "cnn_features"), "the network has no convolutions on a large image")
            unused |= {"shared": "the network is convolutional"} if images else {}
            names = "last_activation", *(() if self.residual else ("activation",))
            unused |= dict.fromkeys(() if self.hidden else names, "it has no hidden layers")
        return {f"network.{name}": reason for name, reason in unused.items()}

    def require_no_memory(self, algorithm: str) -> None:
        if self.recurrent:
            raise UsageError(
                f"{algorithm} has no memory, so it cannot use network={self.kind}. Did you mean algorithm=ppo?"
            )

    def require_no_large_images(self, algorithm: str, spaces: envs.Spaces) -> None:
        if spaces.pixels or self.takes_large_images(spaces):
            raise UsageError(f"{algorithm} takes no images of 36x36 or more. Did you mean algorithm=ppo?")
