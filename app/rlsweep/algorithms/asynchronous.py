"""A trainer made of asynchronous workers, whatever it is that each of them does."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from rlsweep.accelerate import new_backend
from rlsweep.algorithms.interface import Group, Outcome
from rlsweep.parallel.hogwild import Hogwild
from rlsweep.settings import Processes

_ROUNDS = 200  # at least, so that a short run has a curve


@dataclass(frozen=True)
class WorkerSettings:
    workers: Processes

    spreads_over_cores: ClassVar[bool] = True
    takes_actors: ClassVar[bool] = False


def _new_learner(learner: Callable[[Group[Any]], Any], group: Group[Any], number: int) -> Any:
    seed = int(group.streams("workers").integers(2**52, number + 1)[0, number])
    backend = new_backend(tuned=group.backend.tuned, bf16=group.backend.bf16)
    return learner(dataclasses.replace(group, seeds=[seed], backend=backend))


class Asynchronous:
    learner: ClassVar[type]
    """What a worker runs: see `hogwild.LocalLearner`."""

    def __init__(self, group: Group[Any]) -> None:
        self._total_steps = group.total_steps
        new_learner = functools.partial(_new_learner, self.learner, group)
        self._workers = Hogwild(new_learner, group.settings.workers, group.total_steps)
        self.policy, self.state = self._workers.policy, self._workers.state

    def step(self) -> Outcome:
        until = min(self._workers.steps + self._total_steps // _ROUNDS + 1, self._total_steps)
        return Outcome(*self._workers.work(until), {})

    def close(self) -> None:
        self._workers.close()
