"""What `init_from` takes over, with every algorithm."""

import dataclasses

import pytest
import torch

from jobs import OPEN_TRAINERS, assert_identical, job, rows, train, trainer_for
from rlsweep.accelerate import new_backend
from rlsweep.config.schema import stored_config
from rlsweep.envs.plain_spaces import as_plain
from rlsweep.errors import UsageError
from rlsweep.state import within, without_replay
from rlsweep.store import checkpoints
from rlsweep.training.building import build_trainer
from rlsweep.training.warm_start import begin_from, prepare


def small(algorithm, *overrides):
    environment = "pendulum" if algorithm in ("sac", "td3", "xqc") else "cartpole"
    one = job(f"algorithm={algorithm}", f"environment={environment}", "preset=none", "network.hidden=[8]", *overrides)
    return dataclasses.replace(one, algorithm=one.algorithm.shrunk(), total_steps=1000), one


def trained_source(folder, algorithm):
    trial, one = small(algorithm)
    train(source := trainer_for(trial), 100)
    facts = {"step": 100, "config": stored_config(one, ()), "spaces": as_plain(one.spaces)}
    checkpoints.save(folder / "checkpoints/latest.pt", source.policy.state, 0, **facts)
    checkpoints.save(folder / "checkpoints/resume-100.pt", without_replay(source.state), 0)
    return source


def started(folder, algorithm, *overrides):
    trial, one = small(algorithm, "seed=1", *overrides)
    start = checkpoints.load(prepare(one, folder / "checkpoints/latest.pt", folder)[0])
    OPEN_TRAINERS.append(trainer := build_trainer([trial], new_backend(), 0, [start["state"]]))
    begin_from(trainer, [start])
    return trainer


@pytest.mark.parametrize("algorithm", ["ppo", "dqn", "sac", "td3", "a3c", "async_q", "ga"])
def test_the_networks_and_statistics_are_taken_and_the_rest_starts_anew(algorithm, tmp_path):
    source = trained_source(tmp_path, algorithm)
    tiny = (
        ["algorithm.mutation=1e-9", "algorithm.final_mutation=1e-9"]
        if algorithm == "ga"
        else ["algorithm.learning_rate=1e-12"]
    )
    new, agent = started(tmp_path, algorithm, *tiny), rows(source.policy.state, 0)
    assert_identical(rows(new.policy.state, 0), agent)
    for part in "critics", "targets", "target_critics", "reward_unit":
        assert_identical(rows(within(new.state, part), 0), rows(within(source.state, part), 0))
    for name, target in rows(within(new.state, "target") | within(new.state, "target_actor"), 0).items():
        assert torch.equal(target, agent[name])
    assert not any(x.any() for name, x in new.state.items() if name.endswith("optimiser.updates"))
    train(new, 50)
    after = {name: x for name, x in rows(new.policy.state, 0).items() if "moments" not in name or algorithm == "ga"}
    torch.testing.assert_close(after, {name: agent[name] for name in after}, atol=1e-6, rtol=0)


def test_another_algorithm_with_the_same_agent_takes_it(tmp_path):
    source = trained_source(tmp_path, "ppo")
    assert_identical(rows(started(tmp_path, "a2c").policy.state, 0), rows(source.policy.state, 0))


@pytest.mark.parametrize(
    ("algorithm", "override", "message"),
    [
        ("ppo", "network.hidden=[16]", r"shape \[\d+\], and this one's \[\d+\].* with network.hidden=\[8\]\.$"),
        ("ppo", "network.activation=relu", "mean something else.*network.activation=tanh"),
        ("ppo", "algorithm.normalise_observations=false", "algorithm.normalise_observations=True"),
        ("ppo", "environment.frames=2", "environment.frames=1"),
        ("dqn", "seed=2", "trained with PPO"),
    ],
)
def test_an_agent_that_does_not_fit_is_refused_with_what_to_set(algorithm, override, message, tmp_path):
    trained_source(tmp_path, "ppo")
    with pytest.raises(UsageError, match=message):
        started(tmp_path, algorithm, override)
