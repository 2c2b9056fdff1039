"""Builds jobs and trainers from overrides, through the real config."""

import dataclasses
import functools
from contextlib import closing

import hydra
import torch
from omegaconf import OmegaConf

from rlsweep.accelerate import new_backend
from rlsweep.config.schema import parse_job
from rlsweep.training.building import build_trainer
from rlsweep.training.evaluation import Evaluator

OPEN_TRAINERS = []  # closed after each test, as some have processes


@functools.cache
def job(*overrides):
    with hydra.initialize_config_module("rlsweep_conf", version_base="1.3"):
        return parse_job(OmegaConf.to_container(hydra.compose("config", list(overrides)), resolve=True))


def trainer_for(*jobs, **backend):
    OPEN_TRAINERS.append(build_trainer(jobs, new_backend(**backend)))
    return OPEN_TRAINERS[-1]


def train(trainer, steps):
    """Returns the last outcome."""
    while (outcome := trainer.step()).steps < steps:
        pass
    return outcome


def rows(state, run):
    return {name: torch.as_tensor(value)[run].cpu().clone() for name, value in state.items()}


def assert_identical(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def evaluated(job, **settings):
    return dataclasses.replace(job, evaluation=dataclasses.replace(job.evaluation, **settings))


def greedy_score(trainer, job, episodes=20):
    """Each run's mean."""
    runs = len(next(iter(trainer.policy.state.values())))
    with closing(Evaluator(evaluated(job, episodes=episodes), range(runs))) as evaluator:
        return evaluator.score(trainer.policy, 0).score.mean(1)
