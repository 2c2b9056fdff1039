"""Against figures recorded from ResourceGather's model."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from jobs import job
from rlsweep.envs.economy.model import DECISIONS, DRONE, NO_OP
from rlsweep.streams import Streams

PUBLISHED = "reward=last_base", "feedback_weight=1", "masked=false"


def started(*settings, copies=1):
    envs = job("environment=economy", *(f"environment.{each}" for each in settings)).environment.make(1, copies, 1)
    envs.reset(Streams([0], "envs"))
    return envs


def play(envs, policy):
    """The mean minerals and shaped return of an episode."""
    ends = [envs.step(policy(envs.observation)).terminated.all() for _ in range(DECISIONS)]
    assert ends == [False] * (DECISIONS - 1) + [True]
    records = envs.episodes.drain()
    return tuple(records["score"][records["reading"] == reading].mean() for reading in (b"", b"shaped_return"))


@pytest.mark.parametrize(("action", "expected"), [(NO_OP, (8865.65, 17730.30)), (DRONE, (9558.98, 11929.01))])
def test_a_constant_policy_gets_the_reference_figures(action, expected):
    envs = started(*PUBLISHED)
    for _ in range(2):
        assert play(envs, lambda _: np.full((1, 1, 1), action)) == pytest.approx(expected, abs=0.006)


def test_random_play_agrees_within_noise():
    chance = Streams([0], "actions")
    minerals, shaped = play(started(*PUBLISHED, copies=200), lambda _: chance.integers(6, 200, 1))
    assert minerals == pytest.approx(32_616, abs=3 * 1151 / 10**0.5)
    assert shaped == pytest.approx(15_891, abs=3 * 974 / 10**0.5)


def test_by_default_it_pays_for_the_minerals_of_all_bases():
    envs, chance = started(copies=200), Streams([0], "actions")
    spaces = envs._settings.spaces()
    minerals, shaped = play(envs, lambda seen: spaces.random_actions(chance.uniform(200, 1), seen))
    assert minerals == pytest.approx(33_450, abs=400)
    assert shaped == pytest.approx(2 * minerals)


def test_the_mask_allows_exactly_the_actions_that_do_something():
    envs, chance = started(copies=6), Streams([0], "actions")
    for _ in range(DECISIONS - 1):
        allowed = envs.observation[0, 0, 12:] > 0
        envs.step(np.arange(6).reshape(1, 6, 1))
        assert [True, *(envs.economies["jobs"][0, 1:] > envs.economies["jobs"][0, 0])] == allowed.tolist()
        chosen = chance.integers(6).item()
        envs.economies[:], envs.observation[:] = envs.economies[0, chosen], envs.observation[0, chosen]


def test_it_is_a_gymnasium_environment():
    env = gymnasium.make("rlsweep.envs.gym:Economy-v0")
    check_env(env.unwrapped)
    observation, info = env.reset()
    assert observation.tolist() == pytest.approx([0, 0, 0, 12, 50, 2, 0.2, 3, 0, 0, 0, 0])
    assert info["action_mask"].tolist() == [1, 0, 1, 0, 0, 0]
    steps = [env.step(NO_OP) for _ in range(DECISIONS)]
    assert sum(step[1] for step in steps) == pytest.approx(8865.65, abs=0.006)
    assert steps[-1][2] and steps[-1][0][0] == 720
