"""The checks of a saved agent."""

import copy
import dataclasses
from contextlib import closing
from typing import Any

import numpy as np
import torch
from gymnasium.vector.utils import batch_space, iterate
from torch.utils._pytree import tree_map

from rlsweep.accelerate import TunedBackend
from rlsweep.agent.export import trace
from rlsweep.agent.saved import Saved
from rlsweep.checks.verdict import OK, Verdict, failed
from rlsweep.envs import Spaces
from rlsweep.envs.stacking import repeated
from rlsweep.nn import Exportable, Policy
from rlsweep.nn.users_module import UsersModule
from rlsweep.training.building import build_trainer
from rlsweep.training.job import Job
from rlsweep.training.trials import for_trials, rows_of, train_until

_OBSERVATIONS = 64
_MOST_TIES = 0.05  # rounding may tip a choice between equally good actions


def _trained(job: Job) -> tuple[Policy, Saved]:
    job = for_trials(dataclasses.replace(job, evaluation=dataclasses.replace(job.evaluation, sample_actions=False)), 4)
    with closing(build_trainer([job], TunedBackend(record=False))) as trainer:
        steps = train_until(trainer, job.total_steps)
        return trainer.policy, Saved("trial", job, steps, rows_of(trainer.policy.state, 0))


def _observations(spaces: Spaces) -> tuple[Any, np.ndarray]:
    """As the environment gives them, in a batch, and as a policy takes them."""
    space = batch_space(copy.deepcopy(spaces.observation_space), _OBSERVATIONS)
    space.seed(0)
    batch = tree_map(lambda x: x.clip(-1e3, 1e3) if x.dtype.kind == "f" else x, space.sample())
    frame = np.array([list(map(spaces.encode_observation, iterate(space, batch)))], spaces.observation_dtype)
    return batch, repeated(frame, spaces.frames)


def _actions(policy: Policy, observations: np.ndarray) -> np.ndarray:
    return policy.act(observations, policy.blank_memory(_OBSERVATIONS))[0][0]


@torch.no_grad()
def _features(policy: Policy, observations: np.ndarray) -> list[np.ndarray]:
    """Of a user's modules. A barely trained policy's actions would hide a change in them."""
    parts = policy.modules() if isinstance(policy, torch.nn.Module) else ()
    return [part(torch.from_numpy(observations))[0].numpy() for part in parts if isinstance(part, UsersModule)]


def _agree(one: np.ndarray, other: np.ndarray) -> bool:
    return bool(np.isclose(one, other, rtol=1e-3, atol=1e-4 * np.abs(one).max()).all(1).mean() >= 1 - _MOST_TIES)


def loaded_against_trained(job: Job) -> Verdict:
    (policy, saved), (_, observations) = _trained(job), _observations(job.spaces)
    expected = _actions(policy, observations)
    if not np.array_equal(expected, _actions(policy, observations)):
        return failed("Its best action differs each time. Without streams or noise, `act` must draw nothing at random.")
    loaded = saved.policy()
    if not all(map(_agree, _features(policy, observations), _features(loaded, observations), strict=True)):
        return failed("The loaded network.module gives other features. Keep its tensors in parameters or buffers.")
    if not _agree(expected, _actions(loaded, observations)):
        return failed(
            "The loaded agent acts otherwise. The policy's `state` must name all that `act` uses, and `new_policy` "
            "must build the same network whatever the seed."
        )
    return OK


def exported_against_loaded(job: Job) -> Verdict:
    (_, saved), (batch, observations) = _trained(job), _observations(job.spaces)
    if not isinstance(policy := saved.policy(), Exportable):
        return Verdict("skipped", "To be exported, its policy needs prepare and decide(inputs, memory, sample).")
    program, examples = trace(saved)
    more = [x[:1].expand(_OBSERVATIONS, -1).clone() for name, x in examples.items() if name != "observation"]
    result = program.module()(tree_map(torch.tensor, batch), *more)
    actions = tree_map(torch.Tensor.numpy, result[0] if "memory" in examples else result)
    each = iterate(batch_space(job.spaces.action_space, _OBSERVATIONS), actions)
    if not _agree(_actions(policy, observations), np.array(list(map(job.spaces.encode_action, each)))):
        return failed(
            "The exported program acts otherwise. The policy's `decide` must do in tensors what `act` does, and "
            "no module may take a Python value from its inputs."
        )
    return OK
