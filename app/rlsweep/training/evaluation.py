"""Scoring a policy, and the baselines beside it, on environments of their own."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from rlsweep.envs import EPISODE, Environment, Envs, Spaces, Step, mean_readings, whole_episodes
from rlsweep.nn import Policy
from rlsweep.store.objective import LENGTH, RETURN
from rlsweep.store.run import EVAL_CAPPED, reference_key
from rlsweep.streams import Streams
from rlsweep.training.baselines import Controller, baseline_for
from rlsweep.training.job import Job


class Scores(NamedTuple):
    """The first three are [runs, episodes]."""

    score: np.ndarray
    length: np.ndarray
    capped: np.ndarray
    records: np.ndarray
    """The `EPISODE` records, which have the environment's readings."""
    baselines: dict[str, Scores]
    """On the same episodes."""

    def means(self, run: int) -> dict[str, float]:
        readings = mean_readings(self.records[self.records["run"] == run], self.score.shape[1])
        return {RETURN: float(self.score[run].mean()), LENGTH: float(self.length[run].mean()), **readings}


def evaluation_row(scores: Scores, run: int) -> dict[str, float]:
    """As a run's metrics name them."""
    row = {f"eval/{name}": mean for name, mean in scores.means(run).items()}
    row[EVAL_CAPPED] = float(scores.capped[run].sum())
    for baseline, theirs in scores.baselines.items():
        row |= {reference_key(baseline, name): mean for name, mean in theirs.means(run).items()}
    return row


class _Agent:
    def __init__(self, policy: Policy, streams: Streams | None) -> None:
        self._policy, self._streams = policy, streams
        self._memory: torch.Tensor | None = None

    def act(self, envs: Envs, playing: np.ndarray, last: Step | None) -> np.ndarray:
        if last is None:
            self._memory = self._policy.blank_memory(envs.observation.shape[1])
        elif self._memory is not None:  # as in training, where a lost life ends an episode
            self._memory[torch.from_numpy(last.terminated | last.truncated)] = 0
        action, self._memory = self._policy.act(envs.observation, self._memory, self._streams)
        return action


class _Cancelled(Exception):
    pass


class Evaluator:
    """Every episode is played to its end, so that short ones count no more than long ones.

    Each has a copy of its own, unless episodes may depend on earlier ones: then a new copy plays them in turn.
    Nothing here touches the streams of training, and each occasion has chance of its own.
    """

    def __init__(self, job: Job, seeds: Sequence[int], threads: int = 1, purpose: str = "evaluation") -> None:
        self._settings, self._seeds, self._threads, self._purpose = job.evaluation, seeds, threads, purpose
        self._environment = job.evaluated_on.for_evaluation
        self._spaces, self._in_turn = self._environment.spaces(), self._environment.traits.in_turn
        self._copies = 1 if self._in_turn else job.evaluation.episodes
        self._baselines = [baseline_for(given, self._environment) for given in job.evaluation.baselines]
        self._open: dict[str, Envs] = {}
        self.most_steps = self._spaces.most_steps(job.evaluation.max_episode_steps)
        self.faults: dict[int, BaseException] = {}

    @property
    def envs(self) -> Envs:
        """Those that the policy plays."""
        return self._envs_of(self._environment)

    def _envs_of(self, environment: Environment) -> Envs:
        if repr(environment) not in self._open:
            self._open[repr(environment)] = environment.make(len(self._seeds), self._copies, self._threads)
        return self._open[repr(environment)]

    def score(self, policy: Policy, occasion: int, cancelled: Callable[[], bool] = lambda: False) -> Scores | None:
        """None if cancelled, which is asked before each step."""

        def agent(_: Spaces, streams: Streams) -> Controller:
            return _Agent(policy, streams if self._settings.sample_actions else None)

        try:
            scores = self._play(self._environment, agent, occasion, cancelled)
            for name, environment, controller in self._baselines:
                scores.baselines[name] = self._play(environment, controller, occasion, cancelled)
        except _Cancelled:
            return None
        return scores

    def _play(
        self,
        environment: Environment,
        new_controller: Callable[[Spaces, Streams], Controller],
        occasion: int,
        cancelled: Callable[[], bool],
    ) -> Scores:
        starts, actions = (Streams(self._seeds, f"{self._purpose} {use}", occasion) for use in ("envs", "actions"))
        envs, rounds = self._envs_of(environment), []
        try:
            for _ in range(self._settings.episodes // self._copies):
                envs.reset(starts)
                controller = new_controller(self._spaces, actions.for_copies(self._copies))
                rounds.append(self._play_round(envs, controller, cancelled))
                if len(envs.faults) == len(self._seeds):
                    break
        finally:
            self.faults = envs.faults | self.faults
            if self._in_turn:
                self.close()
        *columns, records = zip(*rounds, strict=True)
        return Scores._make([*(np.concatenate(column, 1) for column in columns), np.concatenate(records), {}])

    def _play_round(self, envs: Envs, controller: Controller, cancelled: Callable[[], bool]) -> tuple[np.ndarray, ...]:
        """An episode in each copy."""
        playing: np.ndarray = np.ones(envs.episodes.score.shape, bool)
        score, length, records = np.zeros(playing.shape), np.zeros(playing.shape, np.int64), [np.empty(0, EPISODE)]
        playing[list(envs.faults)], step = False, None
        for _ in range(self.most_steps if playing.any() else 0):
            if cancelled():
                raise _Cancelled
            step = envs.step(controller.act(envs, playing, step), playing)
            if len(new := envs.episodes.drain()) or envs.faults:
                records.append(new[playing[new["run"], new["env"]]])
                finished = whole_episodes(records[-1])
                at = finished["run"], finished["env"]
                score[at], length[at], playing[at] = finished["score"], finished["length"], False
                playing[list(envs.faults)] = False
                if not playing.any():
                    break
        if playing.any():
            score[playing], length[playing] = envs.episodes.score[playing], self.most_steps
            envs.cut_short(playing)
            records.append(envs.episodes.drain())
        return score, length, playing, np.concatenate(records)

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()
