import gymnasium
import numpy as np
import pytest

import commands
from rlsweep.envs import Locomotion
from rlsweep.streams import Streams

TASKS = {"half_cheetah": "HalfCheetah-v5", "hopper": "Hopper-v5"}


def started(name, copies):
    envs = Locomotion(name).make(1, copies, 1)
    envs.reset(Streams([0], "envs"))
    return envs


@pytest.mark.parametrize("name", TASKS)
def test_agrees_with_gymnasium_step_for_step(name):
    envs, original, random = started(name, 1), gymnasium.make(TASKS[name]), np.random.default_rng(0)
    described = Locomotion(name).spaces()
    assert (described.observation_space, described.action_space) == (original.observation_space, original.action_space)
    original.reset()
    endings = []
    for _ in range(1100):
        original.unwrapped.set_state(*np.split(envs.physics[0, 0, 1:], 2))  # or chaos would magnify rounding
        action = random.uniform(-1, 1, described.action_size).astype(np.float32)
        observation, reward, terminated, truncated, _ = original.step(action)
        step = envs.step(action[None, None])
        np.testing.assert_allclose(step.final_observation[0, 0], observation, rtol=1e-5, atol=1e-5)
        assert step.reward.item() == pytest.approx(reward, abs=1e-5)
        assert (step.terminated.item(), step.truncated.item()) == (terminated, truncated)
        if terminated or truncated:
            endings.append(terminated)
            original.reset()
    assert endings == [False] if name == "half_cheetah" else len(endings) > 10
    assert len(envs.episodes.drain()) == len(endings)


@pytest.mark.parametrize("name", TASKS)
def test_episodes_start_where_gymnasiums_do(name):
    ours, original = started(name, 1000).observation[0], gymnasium.make(TASKS[name])
    theirs = np.array([original.reset(seed=seed)[0] for seed in range(1000)])
    for quantile in (0.02, 0.25, 0.75, 0.98):
        difference = np.abs(np.quantile(ours, quantile, axis=0) - np.quantile(theirs, quantile, axis=0))
        assert (difference < 0.4 * theirs.std(axis=0)).all()


def test_copies_that_are_not_wanted_stand_still():
    some, every, action = started("hopper", 2), started("hopper", 2), np.ones((1, 2, 3), np.float32)
    before = some.observation
    some.step(action, np.array([[False, True]])), every.step(action)
    np.testing.assert_array_equal(some.observation[0], [before[0, 0], every.observation[0, 1]])


@pytest.mark.slow
@pytest.mark.parametrize(
    "choice",
    [
        "environment=half_cheetah",
        "environment=gymnasium environment.id=HalfCheetah-v5",
    ],
)
def test_mujoco_leaves_no_warnings_or_files(choice, tmp_path):
    output = commands.run(
        tmp_path, *choice.split(), *commands.QUICK, "total_steps=32", "evaluation.max_episode_steps=5"
    )
    assert "settotalmass" not in output
    assert "episodes capped" in output
    assert [path.name for path in tmp_path.iterdir()] == ["runs"]


def test_threads_change_no_bit():
    actions = np.random.default_rng(0).uniform(-1, 1, (40, 2, 16, 3)).astype(np.float32)
    alone, shared = (Locomotion("hopper").make(2, 16, threads) for threads in (1, 2))
    for envs in alone, shared:
        envs.reset(Streams([0, 1], "envs"))
        for action in actions:
            envs.step(action)
        envs.close()
    np.testing.assert_array_equal(alone.physics, shared.physics)
    assert len(alone.episodes.drain()) > 10
