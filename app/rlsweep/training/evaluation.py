"""Scoring a policy on environments of its own."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from rlsweep.envs import EPISODE, whole_episodes
from rlsweep.nn import Policy
from rlsweep.streams import Streams
from rlsweep.training.job import Job


class Scores(NamedTuple):
    """The first three are [runs, episodes]."""

    score: np.ndarray
    length: np.ndarray
    capped: np.ndarray
    records: np.ndarray
    """The `EPISODE` records, which have the environment's readings."""
    references: dict[str, np.ndarray]
    """What the environment's fixed policies score on the same episodes."""


class Evaluator:
    """Each copy plays exactly one episode, so that short episodes count no more than long ones.

    Nothing here touches the streams of training, and each occasion has episodes of its own.
    """

    def __init__(self, job: Job, seeds: Sequence[int], threads: int = 1, purpose: str = "evaluation") -> None:
        self._settings, self._seeds, self._purpose = job.evaluation, seeds, purpose
        self._environment = getattr(job.environment, "for_evaluation", job.environment)
        self.envs = self._environment.make(len(seeds), job.evaluation.episodes, threads)

    def _streams(self, use: str, occasion: int) -> Streams:
        return Streams(self._seeds, f"{self._purpose} {use}", occasion)

    def score(self, policy: Policy, occasion: int, cancelled: Callable[[], bool] = lambda: False) -> Scores | None:
        """None if cancelled, which is asked before each step."""
        envs, settings = self.envs, self._settings
        envs.reset(self._streams("envs", occasion))
        streams = self._streams("actions", occasion) if settings.sample_actions else None
        playing: np.ndarray = np.ones(envs.episodes.score.shape, bool)
        score, length, records = np.zeros(playing.shape), np.zeros(playing.shape, np.int64), [np.empty(0, EPISODE)]
        memory = policy.blank_memory(envs.observation.shape[1])
        for _ in range(settings.max_episode_steps):
            if cancelled():
                return None
            action, memory = policy.act(envs.observation, memory, streams)
            step = envs.step(action, playing)
            if memory is not None:  # as in training, where a lost life ends an episode
                memory[torch.from_numpy(step.terminated | step.truncated)] = 0
            if len(new := envs.episodes.drain()) or envs.faults:
                records.append(new[playing[new["run"], new["env"]]])
                finished = whole_episodes(records[-1])
                at = finished["run"], finished["env"]
                score[at], length[at], playing[at] = finished["score"], finished["length"], False
                playing[list(envs.faults)] = False
                if not playing.any():
                    break
        score[playing], length[playing] = envs.episodes.score[playing], settings.max_episode_steps
        references = {}
        if hasattr(self._environment, "reference_scores") and not playing.any():
            references = self._environment.reference_scores(settings.episodes, self._streams("envs", occasion))
        return Scores(score, length, playing, np.concatenate(records), references)

    def close(self) -> None:
        self.envs.close()
