"""A user's own torch module, as the first part of a network."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from rlsweep.envs import Spaces
from rlsweep.errors import UsageError, describe
from rlsweep.loading import load_class
from rlsweep.nn.backend import Backend
from rlsweep.nn.image_normaliser import pixel_unit
from rlsweep.nn.parts import cut_out
from rlsweep.nn.settings import Network
from rlsweep.streams import Streams

_ALIGNMENT = 64  # bytes, as torch allocates


class UsersModule(torch.nn.Module):
    """Observations [runs, batch, ...] -> features [runs, batch, features].

    Each run has an instance of its own, which is called with that run's rows of the stacked weights in `module`.
    `torch.vmap` would round differently in groups of different sizes, and refuses many ordinary modules.
    """

    def __init__(self, network: Network, spaces: Spaces, streams: Streams, backend: Backend) -> None:
        super().__init__()
        kind, seeds = load_class(network.module, "network.module", torch.nn.Module), streams.integers(2**52)
        self._spaces, self._images, self._by_name = spaces, network.images(spaces), network.by_name
        example = self._as_given(torch.zeros(1, 2, *spaces.observation_shape))[0]
        shape = tree_map(lambda x: tuple(x.shape[1:]), example)
        try:
            with torch.random.fork_rng(devices=[]), torch.no_grad():
                instances = []
                for seed in seeds.tolist():
                    torch.default_generator.manual_seed(seed)
                    instances.append(kind(copy.copy(shape), **copy.deepcopy(network.kwargs)).eval())
                    self.features = instances[-1](tree_map(torch.clone, example)).flatten(1).shape[1]
                self.module, before = copy.deepcopy(instances[0]), torch.get_rng_state()
                self.module.train()(example)
                self._draws_at_random = not torch.equal(before, torch.get_rng_state())
        except Exception as error:
            raise UsageError(
                f"network.module={network.module} should be built from the shape {shape} and "
                f"network.kwargs, and map a batch of observations to a batch of features. {describe(error)}"
            ) from error
        for stacked, *rows in zip(_tensors(self.module).values(), *(_tensors(each).values() for each in instances)):  # noqa: B905
            stacked.data = torch.stack(rows).detach().to(backend.device)
        self._instances, self._backend = tuple(instance.to(backend.device) for instance in instances), backend
        self._seeds = np.stack([seeds, seeds + 2**53])  # of the next pass that is learned from, and of any other
        self.register_state_dict_post_hook(_add_seeds)

    def forward(self, x: Tensor) -> Tensor:
        # Dropout and batch statistics apply to the passes that are learned from, and never to acting.
        weights, buffers = dict(self.module.named_parameters()), dict(self.module.named_buffers())
        learning = torch.is_grad_enabled() and (not weights or any(each.requires_grad for each in weights.values()))
        rows = {name: stacked.unbind() for name, stacked in weights.items()}
        x = x if x.is_floating_point() else x / pixel_unit(x.dtype)
        features = []
        for run, (instance, inputs) in enumerate(zip(self._instances, self._as_given(x), strict=True)):
            if self._draws_at_random and not torch.compiler.is_exporting():
                self._backend.on_host(self._reseed, run, learning)
            statistics = {name: stacked[run] for name, stacked in buffers.items()}
            given = {name: _aligned(own[run]) for name, own in rows.items()} | statistics
            features.append(_call(instance, given, inputs, learning))
            for name, statistic in statistics.items():
                if given[name] is not statistic:  # the module has assigned a new one
                    statistic.copy_(given[name].detach())
        return torch.stack(features).flatten(2).float()

    def _as_given(self, x: Tensor) -> list[Any]:
        """Each run's batch, as its module takes it."""
        spaces = self._spaces
        if not self._by_name:
            return list(map(_aligned, x.unbind()))
        parts = {
            part.name: x if spaces.pixels else cut_out(x, part, spaces.frames, part in self._images)
            for part in spaces.parts
        }
        return [{name: _aligned(part[run].contiguous()) for name, part in parts.items()} for run in range(len(x))]

    def _reseed(self, run: int, learning: bool) -> None:
        seeds, device = self._seeds[0 if learning else 1], self._backend.device
        seeds[run] += 1
        generator = (
            torch.cuda.default_generators[device.index or 0] if device.type == "cuda" else torch.default_generator
        )
        generator.manual_seed(int(seeds[run]))


def _tensors(module: torch.nn.Module) -> dict[str, Tensor]:
    return dict(module.named_parameters()) | dict(module.named_buffers())


def _aligned(x: Tensor) -> Tensor:
    """A BLAS may round differently at another address, and a row's address depends on its place in the group."""
    return x if torch.compiler.is_exporting() or not x.is_cpu or x.data_ptr() % _ALIGNMENT == 0 else x.clone()


def _call(instance: torch.nn.Module, tensors: dict[str, Tensor], inputs: Any, learning: bool) -> Tensor:
    if not learning:
        return torch.func.functional_call(instance, tensors, (inputs,))
    try:
        return torch.func.functional_call(instance.train(), tensors, (inputs,))
    finally:
        instance.eval()


def _add_seeds(own: UsersModule, state: dict[str, Tensor], prefix: str, _: Any) -> None:
    state[f"{prefix}dropout_seed"] = torch.from_numpy(own._seeds[0])
