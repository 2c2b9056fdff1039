from contextlib import closing

import numpy as np
import pytest
import torch

import commands
import rlsweep
from jobs import greedy_score, job, train, trainer_for
from rlsweep.envs import mean_readings, whole_episodes
from rlsweep.errors import UsageError
from rlsweep.streams import Streams
from team_envs import Shifts, overrides


def given(*more, **kwargs):
    return job(*overrides(**kwargs), "environment.isolation=none", *more)


def test_agents_act_only_while_they_are_there_and_the_score_is_the_teams():
    with closing(given().environment.make(2, 2, 1)) as envs:
        envs.reset(Streams([0, 1], "envs"))
        seen, steps = [], []
        for _ in range(16):
            seen.append(envs.observation)
            steps.append(envs.step(envs.observation[:, :, :1].astype(np.int64)))
        records = envs.episodes.drain()
    reward, terminated, truncated, final, idle = (
        np.stack(x)[8:, 1, 3:].swapaxes(0, 1) for x in zip(*steps, strict=True)
    )
    assert [tuple(np.flatnonzero(~own)) for own in idle] == list(Shifts.HOURS)
    assert (reward == ~idle).all()
    assert [np.flatnonzero(own).tolist() for own in terminated & ~idle] == [[3], [], [1, 6]]
    assert np.argwhere(truncated).tolist() == [[1, 7]]
    assert (final[..., 1] == np.stack(seen)[8:, 1, 3:, 1].T + 1)[~idle].all()
    assert whole_episodes(records)[["score", "length"]].tolist() == [(14, 8)] * 8
    assert mean_readings(records, 8) == {"info/time": 8}


@pytest.mark.parametrize(
    "settings",
    [
        ("algorithm=ppo",),
        ("algorithm=dqn", "environment.frames=2"),
        pytest.param(("network=lstm",), marks=pytest.mark.slow),
    ],
)
def test_a_team_learns(settings):
    one = given(*settings, "total_steps=20000", "algorithm.num_envs=4")
    learner = trainer_for(one)
    assert greedy_score(learner, one) < 12
    assert not train(learner, one.total_steps).faults
    assert greedy_score(learner, one) == 14


def test_masks_hold():
    assert set(whole_episodes(trainer_for(given(masked=True)).step().episodes)["score"]) == {14}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (overrides(unlike=True), r"The actions of early are Discrete\(2\), and those of late are Discrete\(3\)"),
        (("environment=pettingzoo", "environment.id=mpe2.simple_tag_v4"), "their spaces must be alike"),
        (("environment=pettingzoo", "environment.id=mpe2:mpe/simple_sprad_v4"), "Did you mean mpe/simple_spread"),
        (("environment=pettingzoo", "environment.id=mpe2.simple_spread_v4:env"), "Name its parallel_env"),
        (("environment=gymnasium", "environment.id=team_envs:Shifts"), "environment=pettingzoo"),
    ],
)
def test_what_does_not_fit_is_refused(settings, cause):
    with pytest.raises(UsageError, match=cause):
        job(*settings).spaces  # noqa: B018


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mpe2.simple_spread_v4", "mpe2:mpe/simple_spread_v4"])
def test_an_installed_environment_needs_no_special_handling(name):
    traits = job("environment=pettingzoo", f"environment.id={name}").environment.traits
    assert (traits.isolation, traits.takes_turns) == ("none", False)


@pytest.mark.slow
def test_a_team_resumes_and_is_loaded_and_exported(tmp_path):
    arguments = "seed=0,1", "total_steps=10000", "algorithm.num_envs=4", "evaluation.baselines=[random]"
    commands.run(tmp_path, "-m", *overrides(), *arguments)
    sweep = commands.last_sweep(tmp_path)
    commands.run(tmp_path, "resume", str(sweep.path), "total_steps=20000")
    trained, at_random = commands.summary(sweep)["eval_return"]
    assert trained == 14 and 6 < at_random < 8
    commands.run(tmp_path, "export", str(path := sweep.runs()[0].path))
    agent, program, env, score = rlsweep.load(path), torch.export.load(path / "latest.pt2").module(), Shifts(), 0
    observations, _ = env.reset(seed=5)
    while env.agents:
        actions = agent.act({name: observations[name] for name in env.agents})
        assert program(torch.tensor(np.stack([observations[name] for name in actions]))).tolist() == list(
            actions.values()
        )
        observations, rewards, *_ = env.step(actions)
        score += sum(rewards.values())
    assert score == 14
