import gymnasium
import numpy as np
import pytest

from rlsweep.envs import ClassicControl
from rlsweep.streams import Streams

TASKS = {
    "cartpole": "CartPole-v1",
    "acrobot": "Acrobot-v1",
    "mountain_car": "MountainCar-v0",
    "pendulum": "Pendulum-v1",
}


def started(name, copies):
    envs = ClassicControl(name).make(1, copies, 1)
    envs.reset(Streams([0], "envs"))
    return envs


def choose(name, observation, random, purposeful):
    """At random, or well enough to reach the ending that random play misses."""
    if name == "pendulum":
        return np.float32([random.uniform(-2, 2)])
    if not purposeful:
        return random.integers(2 if name == "cartpole" else 3)
    if name == "cartpole":
        return int(observation @ [0.1, 0.5, 10, 2] > 0)
    return 2 * int(observation[-1] > 0)


@pytest.mark.parametrize("name", TASKS)
def test_agrees_with_gymnasium_step_for_step(name):
    envs, original, random = started(name, 1), gymnasium.make(TASKS[name]), np.random.default_rng(0)
    endings = set()
    for episode in range(6):
        original.reset()
        score, length, over = 0, 0, False
        while not over:
            original.unwrapped.state = envs.physics[0, 0].copy()  # or chaos would magnify rounding
            action = choose(name, envs.observation[0, 0], random, purposeful=episode % 2)
            observation, reward, terminated, truncated, _ = original.step(action)
            step = envs.step(np.reshape(action, (1, 1, 1)))
            np.testing.assert_allclose(step.final_observation[0, 0], observation, rtol=1e-6, atol=1e-6)
            assert step.reward.item() == pytest.approx(reward, rel=1e-6)
            assert (step.terminated.item(), step.truncated.item()) == (terminated, truncated)
            score, length, over = score + reward, length + 1, terminated or truncated
            if not over:
                np.testing.assert_allclose(envs.physics[0, 0], original.unwrapped.state, atol=1e-7)
                np.testing.assert_array_equal(envs.observation, step.final_observation)
        (finished,) = envs.episodes.drain()
        assert (finished["score"], finished["length"]) == (pytest.approx(score), length)
        assert finished["truncated"] == (not terminated)
        endings.add("terminated" if terminated else "truncated")
    assert endings == ({"truncated"} if name == "pendulum" else {"terminated", "truncated"})


@pytest.mark.parametrize("name", TASKS)
def test_episodes_start_where_gymnasiums_do(name):
    original = gymnasium.make(TASKS[name])
    theirs = np.array([original.reset(seed=seed)[0] for seed in range(1000)])
    ours = started(name, 1000).observation[0]
    for quantile in (0, 0.25, 0.75, 1):
        difference = np.abs(np.quantile(ours, quantile, axis=0) - np.quantile(theirs, quantile, axis=0))
        assert (difference <= 0.08 * np.ptp(theirs, axis=0)).all()
