"""What a trainer's settings may offer. Each is optional: a dataclass of any fields will do."""

from typing import Any, Protocol, Self, TypeGuard, runtime_checkable

from rlsweep import envs, nn


@runtime_checkable
class ChecksPairing(Protocol):
    def check(self, spaces: envs.Spaces, network: nn.Network, total_steps: int) -> None:
        """Refuse with a UsageError what it cannot train."""


@runtime_checkable
class NamesUnused(Protocol):
    def unused(self, spaces: envs.Spaces, network: nn.Network) -> dict[str, str]:
        """The keys that would have no effect, each with the reason."""


@runtime_checkable
class EstimatesMemory(Protocol):
    def memory_needed(self, spaces: envs.Spaces, network: nn.Network) -> dict[str, int]:
        """The bytes that each large setting costs a run."""


@runtime_checkable
class Shrinks(Protocol):
    def shrunk(self) -> Self:
        """With small sizes and an early start to learning, for a check that takes a moment."""


@runtime_checkable
class HasEnvs(Protocol):
    num_envs: int


@runtime_checkable
class HasRollouts(HasEnvs, Protocol):
    rollout_steps: int


@runtime_checkable
class HasReplay(Protocol):
    replay_size: int


@runtime_checkable
class WarmsUp(Protocol):
    warm_up_steps: int


@runtime_checkable
class HasWorkers(Protocol):
    workers: int
    """Processes, each with its own environments."""


@runtime_checkable
class MayTakeActors(HasEnvs, Protocol):
    takes_actors: bool
    """Whether its trainer uses `Group.cluster`."""


@runtime_checkable
class MaySpread(Protocol):
    spreads_over_cores: bool
    """If so, runs are not batched, and each may start as many processes as its backend has threads."""


_known: dict[tuple[type, Any], bool] = {}


def offers[Offer](settings: object, protocol: type[Offer]) -> TypeGuard[Offer]:
    """`isinstance`, which for a protocol is too slow to ask of 10,000 jobs."""
    if (key := (type(settings), protocol)) not in _known:
        _known[key] = isinstance(settings, protocol)
    return _known[key]
