"""Asynchronous workers (Mnih et al. 2016). Each process has a learner and environments of its own. It copies the shared
weights, plays, and applies its gradient to them through the shared optimiser state, with no lock (Recht et al. 2011).
"""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from rlsweep.envs import EPISODE, whole_episodes
from rlsweep.nn import Optimiser
from rlsweep.parallel.pool import Pool
from rlsweep.parallel.shared_block import SharedBlock
from rlsweep.state import State, within

_LONGEST_ROUND = 1.0  # seconds between chances to log, save and stop


class LocalLearner(Protocol):
    """Its state has the policy's under `policy.` and the optimiser's under `optimiser.`."""

    policy: Any
    optimiser: Optimiser

    @property
    def state(self) -> State: ...

    def learn(self, fraction_done: float) -> Any:
        """Play, make one update, and return an `Outcome`."""

    def close(self) -> None: ...


class Round(NamedTuple):
    steps: int
    episodes: np.ndarray
    metrics: Mapping[str, np.ndarray]
    """[1, workers]: the means of each one's last update."""


class Hogwild:
    def __init__(self, new_learner: Callable[[int], LocalLearner], count: int, total_steps: int) -> None:
        """`new_learner` is given a worker's number."""
        starts = []
        for number in range(count):
            with closing(new_learner(number)) as learner:
                starts.append(learner.state)
        self.policy = learner.policy
        state = {name: value for name, value in starts[-1].items() if _is_common(name)}
        for number, start in enumerate(starts):
            state |= {f"worker{number}.{key}": value for key, value in start.items() if not _is_common(key)}
        block = SharedBlock(state | {name: np.zeros((1, count), np.int64) for name in ("steps", "episodes")})
        self.state = block.tensors()
        self._pool = Pool.start(_Worker, [(number, new_learner, block, total_steps) for number in range(count)])

    @property
    def steps(self) -> int:
        return int(self.state["steps"].sum())

    def work(self, until: int) -> Round:
        """Until they have taken that many steps between them, or for a second. Then `policy` has the shared weights."""
        rounds = self._pool.call_all("work", until)
        _copy(within(self.state, "policy"), self.policy.state)
        episodes = np.concatenate([each.episodes for each in rounds])
        metrics = {name: np.hstack([each.metrics[name] for each in rounds]) for name in rounds[0].metrics}
        metrics["weight_norm"] = np.array([sum(w.detach().square().sum() for w in self.policy.parameters()) ** 0.5])
        metrics |= {f"episodes_worker_{n}": count for n, count in enumerate(self.state["episodes"].numpy().T.copy())}
        return Round(self.steps, episodes[np.argsort(episodes["step"], kind="stable")], metrics)

    def close(self) -> None:
        self._pool.close()


def _is_common(name: str) -> bool:
    return name.startswith(("policy.", "optimiser."))


def _copy(source: State, target: State) -> None:
    for name, value in source.items():
        torch.as_tensor(target[name]).copy_(torch.as_tensor(value))


class _Worker:
    def __init__(self, number: int, new_learner: Callable[[int], LocalLearner], block: SharedBlock, total: int) -> None:
        torch.set_flush_denormal(True)
        self._number, self._total, self._shared, self._learner = number, total, block.tensors(), new_learner(number)
        self._learner.optimiser.redirect(within(self._shared, "policy"), within(self._shared, "optimiser"))

    def work(self, until: int) -> Round:
        saved = within(self._shared, f"worker{self._number}")  # between rounds it is there, to be saved or restored
        _copy(saved, self._learner.state)
        done = self._learn(until)
        _copy({name: value for name, value in self._learner.state.items() if name in saved}, saved)
        return done

    def _learn(self, until: int) -> Round:
        learner, shared, deadline = self._learner, self._shared, time.monotonic() + _LONGEST_ROUND
        steps, played = shared["steps"].numpy()[0], [np.empty(0, np.int64)]
        common, own = within(shared, "policy"), {name: torch.as_tensor(x) for name, x in learner.policy.state.items()}
        pulls = [(own[name], common[name]) for name in common]
        # Statistics have no gradient. The last writer wins, which loses a few samples and biases nothing.
        weights = dict(learner.policy.named_parameters())
        pushes = [(common[name], own[name]) for name in common if name not in weights]
        done = int(steps.sum())
        while True:
            for target, source in pulls:
                target.copy_(source)
            outcome = learner.learn(min(done / self._total, 1))
            for target, source in pushes:
                target.copy_(source)
            for error in outcome.faults.values():
                raise error
            steps[self._number] = outcome.steps
            done = int(steps.sum())
            if len(outcome.episodes):
                outcome.episodes["step"] = done
                played.append(outcome.episodes.view(np.int64))
            if done >= until or time.monotonic() > deadline:
                episodes = np.concatenate(played).view(EPISODE)
                shared["episodes"][0, self._number] += len(whole_episodes(episodes))
                means = {name: torch.as_tensor(x).detach().mean().view(1, 1) for name, x in outcome.metrics.items()}
                return Round(done, episodes, {name: mean.numpy() for name, mean in means.items()})

    def close(self) -> None:
        self._learner.close()
