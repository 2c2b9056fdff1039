"""Asynchronous workers (Mnih et al. 2016). Each process has a learner and environments of its own. It copies the shared
weights, plays, and applies its gradient to them through the shared optimiser state, with no lock.
"""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from rlsweep import processes
from rlsweep.envs import EPISODE, whole_episodes
from rlsweep.errors import describe
from rlsweep.experience.shared_block import SharedBlock
from rlsweep.nn import Optimiser
from rlsweep.state import State, within

_LONGEST_SHIFT = 1.0  # seconds between chances to log, save and stop


class Learner(Protocol):
    """Its state has the policy's under `policy.` and the optimiser's under `optimiser.`."""

    policy: Any
    optimiser: Optimiser

    @property
    def state(self) -> State: ...

    def learn(self, fraction_done: float) -> Any:
        """Play, make one update, and return an `Outcome`."""

    def close(self) -> None: ...


class Shift(NamedTuple):
    steps: int
    episodes: np.ndarray
    metrics: Mapping[str, np.ndarray]
    """[1, workers]: the means of each one's last update."""


class Crew:
    def __init__(self, new_learner: Callable[[int], Learner], count: int, total_steps: int) -> None:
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
        arguments = new_learner, block, total_steps
        self._workers = [processes.Worker(f"{__name__}:serve", number, *arguments) for number in range(count)]

    @property
    def steps(self) -> int:
        return int(self.state["steps"].sum())

    def work(self, until: int) -> Shift:
        """Until they have taken that many steps between them, or for a second. Then `policy` has the shared weights."""
        for worker in self._workers:
            worker.send(until)
        reports = processes.gather(self._workers)
        _copy(within(self.state, "policy"), self.policy.state)
        episodes = np.concatenate([report.episodes for report in reports])
        metrics = {name: np.hstack([report.metrics[name] for report in reports]) for name in reports[0].metrics}
        metrics["weight_norm"] = np.array([sum(w.detach().square().sum() for w in self.policy.parameters()) ** 0.5])
        metrics |= {f"episodes_worker_{n}": count for n, count in enumerate(self.state["episodes"].numpy().T.copy())}
        return Shift(self.steps, episodes[np.argsort(episodes["step"], kind="stable")], metrics)

    def close(self) -> None:
        processes.stop(self._workers, seconds=2)  # they have nothing to save


def _is_common(name: str) -> bool:
    return name.startswith(("policy.", "optimiser."))


def _copy(source: State, target: State) -> None:
    for name, value in source.items():
        torch.as_tensor(target[name]).copy_(torch.as_tensor(value))


def serve(
    channel: processes.Channel, number: int, new_learner: Callable[[int], Learner], block: SharedBlock, total: int
) -> None:
    shared = block.tensors()
    torch.set_flush_denormal(True)
    try:
        with closing(new_learner(number)) as learner:
            learner.optimiser.redirect(within(shared, "policy"), within(shared, "optimiser"))
            while until := channel.receive():
                saved = within(shared, f"worker{number}")  # between shifts it is there, to be saved or restored
                _copy(saved, learner.state)
                shift = _work(learner, number, shared, until, total)
                _copy({name: value for name, value in learner.state.items() if name in saved}, saved)
                channel.send(shift)
    except Exception as error:
        channel.send(processes.Failure(describe(error)))


def _work(learner: Learner, number: int, shared: State, until: int, total: int) -> Shift:
    steps, deadline, played = shared["steps"].numpy()[0], time.monotonic() + _LONGEST_SHIFT, [np.empty(0, np.int64)]
    common, own = within(shared, "policy"), {name: torch.as_tensor(x) for name, x in learner.policy.state.items()}
    pulls = [(own[name], common[name]) for name in common]
    # Statistics have no gradient. The last writer wins, which loses a few samples and biases nothing.
    weights = dict(learner.policy.named_parameters())
    pushes = [(common[name], own[name]) for name in common if name not in weights]
    done = int(steps.sum())
    while True:
        for target, source in pulls:
            target.copy_(source)
        outcome = learner.learn(min(done / total, 1))
        for target, source in pushes:
            target.copy_(source)
        for error in outcome.faults.values():
            raise error
        steps[number] = outcome.steps
        done = int(steps.sum())
        if len(outcome.episodes):
            outcome.episodes["step"] = done
            played.append(outcome.episodes.view(np.int64))
        if done >= until or time.monotonic() > deadline:
            episodes = np.concatenate(played).view(EPISODE)
            shared["episodes"][0, number] += len(whole_episodes(episodes))
            means = {name: torch.as_tensor(x).detach().mean().view(1, 1).numpy() for name, x in outcome.metrics.items()}
            return Shift(done, episodes, means)
