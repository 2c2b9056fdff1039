import os
import traceback
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import toy_envs
from rlsweep.envs import Gymnasium, Spaces
from rlsweep.envs.adapters import settings as adapter
from rlsweep.errors import describe
from rlsweep.parallel.pool import WorkerError
from rlsweep.streams import Streams


def started(id, seeds=(0,), copies=2, **kwargs):
    toy_envs.Counter.made = 0
    envs = Gymnasium(id, id, kwargs, (), isolation="none").make(len(seeds), copies, 1)
    envs.reset(Streams(seeds, "envs"))
    return envs


def step(envs):
    return envs.step(np.zeros((*envs.observation.shape[:2], 1), np.int64))


def test_resets_in_the_same_step_and_keeps_the_final_observation():
    envs = started("Counter-v0", lengths=[2, 3])
    seen = [(step(envs).final_observation.ravel().tolist(), envs.observation.ravel().tolist()) for _ in range(4)]
    assert seen == [([1, 1], [1, 1]), ([2, 2], [0, 2]), ([1, 3], [1, 0]), ([2, 1], [0, 1])]
    assert envs.episodes.drain()[["env", "step", "score", "length"]].tolist() == [
        (0, 4, 2, 2),
        (1, 6, 3, 3),
        (0, 8, 2, 2),
    ]


@pytest.mark.filterwarnings("error")
def test_an_id_without_its_version_is_the_latest_and_the_command_says_so(monkeypatch):
    for version in 2, 10, 3:
        spec = gymnasium.envs.registration.EnvSpec(f"Aged-v{version}", "gymnasium.envs.classic_control:PendulumEnv")
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    environment = Gymnasium("Aged", "Aged", {}, ())
    assert environment.make_one().spec.id == "Aged-v10"
    assert "it is taken to mean the registered id Aged-v10" in environment.traits.notes


def test_no_episode_is_lost_however_many_wait():
    envs = started("Counter-v0", lengths=[1])
    for _ in range(50):
        step(envs)
    assert envs.episodes.drain()["step"].tolist() == sorted([*range(2, 101, 2)] * 2)


def test_adjacent_seeds_share_no_environment():
    assert len(np.unique(started("CartPole-v1", seeds=(0, 1), copies=4).observation.reshape(8, -1), axis=0)) == 8


def test_lunar_lander_is_gymnasiums_own():
    pytest.importorskip("Box2D")
    envs, original = started("LunarLander-v3", copies=1), gymnasium.make("LunarLander-v3")
    original.reset(seed=int(Streams([0], "envs").integers(2**32, 1)[0, 0]))
    score, terminated = 0, False
    while not terminated:
        observation, reward, terminated, _, _ = original.step(0)
        np.testing.assert_array_equal(step(envs).final_observation[0, 0], observation)
        score += reward
    assert envs.episodes.drain()["score"].tolist() == [pytest.approx(score)]


@pytest.mark.parametrize(
    ("fault", "message"), [("raise", "motor"), ("nan", "observation at step 7"), ("inf", "reward at step 7")]
)
def test_a_fault_is_pinned_on_its_run(fault, message):
    seeds = range(10)
    envs = started("Faulty-v0", seeds, copies=1, fault=fault, one_in=2)
    steps = [step(envs) for _ in range(10)]
    unlucky = set(np.flatnonzero(Streams(seeds, "envs").integers(2**32, 1) % 2))
    assert 0 < len(unlucky) < 10
    assert envs.faults.keys() == unlucky
    assert all(message in str(error) for error in envs.faults.values())
    assert set(envs.episodes.drain()["run"]) == set(seeds) - unlucky
    assert all(np.isfinite(step.reward).all() and np.isfinite(step.final_observation).all() for step in steps)


@pytest.mark.parametrize(
    ("shape", "dtype", "high", "encoded"),
    [
        ((40, 48, 3), np.uint8, 255, (3, 40, 48)),
        ((3, 40, 48), np.uint8, 255, (3, 40, 48)),
        ((40, 40), np.uint8, 255, (1, 40, 40)),
        ((7, 7, 3), np.uint8, 255, (147,)),
        ((40, 40), np.float32, 1, (1600,)),
    ],
)
def test_images_in_any_layout(shape, dtype, high, encoded):
    space = spaces.Box(0, high, shape, dtype, seed=0)
    described, image = Spaces(space, spaces.Discrete(2)), space.sample()
    result = described.encode_observation(image)
    assert result.shape == described.observation_shape == encoded
    assert result.max() == pytest.approx(image.max() if described.pixels else image.max() / high)
    if shape == (40, 48, 3):
        np.testing.assert_array_equal(result[1], image[:, :, 1])


def test_an_observation_of_another_size_is_not_broadcast():
    with pytest.raises(ValueError, match=r"shape \(3,\), but came as float64 of shape \(1,\)"):
        Spaces(spaces.Box(0, 1, (3,)), spaces.Discrete(2)).encode_observation(np.ones(1))


@pytest.mark.parametrize(
    ("space", "inside", "outside"),
    [
        (spaces.Discrete(3, start=1), 3, 0),
        (spaces.Discrete(3), 0, 3),
        (spaces.Dict(place=spaces.MultiDiscrete([2, 3])), {"place": [1, 2]}, {"place": [2, 0]}),
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(2)]), (0, 1), (0, -1)),
    ],
)
def test_an_observation_out_of_range_is_not_taken_for_another(space, inside, outside):
    described = Spaces(space, spaces.Discrete(2))
    assert described.encode_observation(inside).tolist() == spaces.flatten(space, inside).tolist()
    with pytest.raises(ValueError, match="which is not in it"):
        described.encode_observation(outside)


@pytest.fixture
def spread(monkeypatch):
    """Makes every environment count as slow."""
    monkeypatch.setattr(adapter, "_SECONDS_WORTH_A_PROCESS", 1e-12)


def play(name, cores, steps=12, **kwargs):
    """The steps, the episodes and the faults of two runs with five copies each."""
    settings, chance = Gymnasium(name, f"toy_envs:{name}-v0", kwargs, (), isolation="none"), Streams([0, 1], "test")
    with closing(settings.make(2, 5, cores)) as envs:
        envs.reset(chance)
        seen = []
        for _ in range(steps):
            action = settings.spaces().random_actions(chance.uniform(5, 1), envs.observation)
            seen.append((*envs.step(action), envs.observation))
        return seen, envs.episodes.drain(), envs.faults


@pytest.mark.parametrize("name", ["Masked", "Match"])
def test_copies_spread_over_processes_play_the_same(spread, name):
    np.testing.assert_equal(play(name, cores=3), play(name, cores=1))


def test_only_a_slow_environment_gets_more_processes():
    assert len(np.unique(play("Whereabouts", cores=2, steps=3, seconds=1e-3)[0][-1][-1])) == 2
    assert np.unique(play("Whereabouts", cores=2, steps=3, seconds=0)[0][-1][-1]) == [os.getpid()]


def test_a_fault_in_another_process_keeps_its_cause_and_its_place(spread):
    _, _, faults = play("Whereabouts", cores=2, seconds=0, home=os.getpid())
    assert describe(faults[1]) == "RuntimeError: far from home"
    assert "toy_envs.py" in "".join(traceback.format_exception(faults[1]))


def test_the_death_of_another_process_is_an_error(spread):
    with pytest.raises(WorkerError, match="worker 1 failed: its process was killed by SIGKILL"):
        play("Whereabouts", cores=2, seconds=0, home=os.getpid(), dies=True)
