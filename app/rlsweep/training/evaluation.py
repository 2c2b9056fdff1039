"""Scoring a policy on environments of its own."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from rlsweep.envs import Envs
from rlsweep.nn import Policy
from rlsweep.streams import Streams
from rlsweep.training.job import Evaluation


class Scores(NamedTuple):
    """Each [runs, episodes]."""

    score: np.ndarray
    length: np.ndarray
    capped: np.ndarray


def evaluate(
    policy: Policy,
    envs: Envs,
    settings: Evaluation,
    seeds: Sequence[int],
    occasion: int,
    cancelled: Callable[[], bool] = lambda: False,
) -> Scores | None:
    """Each copy plays exactly one episode, so that short episodes count no more than long ones. None if cancelled.

    Nothing here touches the streams of training, and each occasion has episodes of its own.
    """
    envs.reset(Streams(seeds, "evaluation envs", occasion))
    streams = Streams(seeds, "evaluation actions", occasion) if settings.sample_actions else None
    playing: np.ndarray = np.ones(envs.observation.shape[:2], bool)
    score, length = np.zeros(playing.shape), np.zeros(playing.shape, np.int64)
    memory = policy.blank_memory(playing.shape[1])
    for _ in range(settings.max_episode_steps):
        if cancelled():
            return None
        action, memory = policy.act(envs.observation, memory, streams)
        step = envs.step(action, playing)
        if memory is not None:  # as in training, where a lost life ends an episode
            memory[torch.from_numpy(step.terminated | step.truncated)] = 0
        finished = envs.episodes.drain()
        if len(finished) or envs.faults:
            finished = finished[playing[finished["run"], finished["env"]]]
            at = finished["run"], finished["env"]
            score[at], length[at], playing[at] = finished["score"], finished["length"], False
            playing[list(envs.faults)] = False
            if not playing.any():
                break
    score[playing], length[playing] = envs.episodes.score[playing], settings.max_episode_steps
    return Scores(score, length, capped=playing)
