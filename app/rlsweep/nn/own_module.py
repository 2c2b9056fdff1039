"""A user's own torch module, as the first part of a network. It has no run axis, so its runs train one by one."""

import math
from typing import Any

import torch
from torch import Tensor

from rlsweep.envs import Spaces
from rlsweep.errors import UsageError, describe
from rlsweep.loading import load_class
from rlsweep.nn.backend import Backend
from rlsweep.nn.background import pixel_unit
from rlsweep.nn.settings import Network
from rlsweep.streams import Streams


class OwnModule(torch.nn.Module):
    """Observations [1, batch, ...] -> features [1, batch, features]."""

    def __init__(self, network: Network, spaces: Spaces, streams: Streams, backend: Backend) -> None:
        super().__init__()
        kind, seed = load_class(network.module, "network.module", torch.nn.Module), int(streams.integers(2**52)[0])
        try:
            with torch.random.fork_rng(devices=[]), torch.no_grad():
                torch.default_generator.manual_seed(seed)
                self.module = kind(spaces.observation_shape, **network.kwargs).eval()
                self.features = self.module(torch.zeros(2, *spaces.observation_shape)).flatten(1).shape[1]
        except Exception as error:
            raise UsageError(
                f"network.module={network.module} should be built from the shape {spaces.observation_shape} and "
                f"network.kwargs, and map a batch of observations to a batch of features. {describe(error)}"
            ) from error
        self.module.to(backend.device)
        backend.graphs = False
        self._dropout_seed = torch.tensor(seed)
        self.register_state_dict_post_hook(_add_run_axis)

    def forward(self, x: Tensor) -> Tensor:
        # Dropout and batch statistics apply to the passes that are learned from, and never to acting.
        if (learning := torch.is_grad_enabled()) != self.module.training:
            self.module.train(learning)
        if learning:
            generator = torch.cuda.default_generators[x.device.index] if x.is_cuda else torch.default_generator
            generator.manual_seed(int(self._dropout_seed.add_(1)))
        return self.module(x[0] if x.is_floating_point() else x[0] / pixel_unit(x.dtype)).flatten(1).float()[None]


def _add_run_axis(own: OwnModule, state: dict[str, Tensor], prefix: str, _: Any) -> None:
    state[f"{prefix}dropout_seed"] = own._dropout_seed
    for name in [name for name in state if name.startswith(prefix)]:
        state[name] = state[name].unsqueeze(0)


def own_module_for(
    network: Network, spaces: Spaces, streams: Streams, backend: Backend
) -> tuple[OwnModule | None, int]:
    """The module if there is one, and how many features go on to the next layer."""
    own = OwnModule(network, spaces, streams, backend) if network.module else None
    return own, own.features if own else math.prod(spaces.observation_shape)
