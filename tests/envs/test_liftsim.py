"""Against traces and statistics recorded from RLSchool's LiftSim 1.0.3."""

import gzip
import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose

from jobs import job
from rlsweep.envs import whole_episodes
from rlsweep.envs.liftsim import building, rule
from rlsweep.envs.liftsim.parts import DAY, HOUR
from rlsweep.streams import Streams

READINGS = "hour_reward", "mean_wait_seconds", "day_energy_megajoules", "day_give_ups"
TRACES = sorted(Path(__file__).with_name("liftsim_reference").glob("trace_*.json.gz"))
BASELINE = "view=baseline", "decision_interval=1", "staggered=false"


def started(*settings, copies=1, seed=0):
    envs = job("environment=liftsim", *(f"environment.{each}" for each in settings)).environment.make(1, copies, 1)
    envs.reset(Streams([seed], "envs"))
    return envs


def floors_in(bits):
    return [floor for floor in range(64) if bits >> floor & 1]


@pytest.mark.parametrize("path", TRACES, ids=lambda path: path.name)
def test_a_trace_is_reproduced(path):
    trace = json.loads(gzip.decompress(path.read_bytes()))
    envs = started(*BASELINE, f"cars={trace['cars']}")
    state, cars, queues = envs.buildings[0, 0, 0], envs.cars[0, 0], envs.queues[0, 0]
    observations = {each["step"]: each["nonzero_by_car"] for each in trace.get("observations", [])}
    for step, action, expected_cars, up, down, *costs, delivered, reward in trace["rows"]:
        commands, delivered_before = np.reshape(action, (-1, 2)), state["delivered"]
        if "rule" in path.name:
            rule.dispatch(cars, queues, chosen := np.empty_like(commands))
            assert chosen.tolist() == commands.tolist(), step
        state["clock"] = step
        for _, *person in (each for each in trace["passengers"] if each[0] == step):
            building.join_queue(envs.buildings.view(np.recarray)[0, 0, 0], queues.view(np.recarray), *person)
        assert building.advance(state, cars, queues, commands, np.arange(len(cars))) == pytest.approx(reward, abs=1e-9)
        for car, values in zip(cars, expected_cars, strict=True):
            expected = dict(zip(trace["car_columns"], values, strict=True))
            assert floors_in(int(car["stops"])) == sorted(expected.pop("stops")), step
            assert {name: car[name] for name in expected} == pytest.approx(expected, abs=1e-6), step
        assert [(np.flatnonzero(side) + 1).tolist() for side in queues["lamp"].T] == [up, down], step
        assert state[["waiting", "energy", "given_up"]].tolist() == pytest.approx(costs, abs=1e-6), step
        assert state["delivered"] - delivered_before == delivered, step
        if step in observations:
            envs._advance(np.zeros(len(cars), np.int64), steps=0)
            for seen, pairs in zip(envs.observation[0], observations.pop(step), strict=True):
                wanted = np.zeros(286)
                wanted[[index for index, _ in pairs]] = [value for _, value in pairs]
                assert_allclose(seen, wanted, atol=1e-6)
    assert len(TRACES) == 8 and not observations


# The mean and deviation over 5 seeds of the reward, 1000 s of waiting, MJ, give-ups and deliveries.
STATISTICS = {
    ("daily", "rule"): [(-77.2, 3.0), (671, 28), (186.7, 2.3), (24, 10), (13235, 149)],
    ("daily", "random"): [(-595.3, 25.8), (3357, 104), (340.7, 1.8), (8087, 522), (5164, 578)],
    ("daily", "idle"): [(-797.6, 9.0), (3983, 45), (34.56, 1e-6), (13251, 151), (0, 0)],
    ("uniform", "rule"): [(-5.52, 0.33), (39.0, 2.7), (30.5, 0.8), (3.4, 2.8), (1151, 39)],
    ("uniform", "random"): [(-61.7, 2.3), (314, 12), (57.5, 0.4), (916, 41), (222, 33)],
    ("uniform", "idle"): [(-68.8, 2.3), (344, 12), (5.76, 1e-6), (1135, 38), (0, 0)],
}


@pytest.mark.slow
@pytest.mark.parametrize(("traffic", "policy"), STATISTICS)
def test_totals_agree_with_the_original_within_noise(traffic, policy):
    envs, steps = started(*BASELINE, f"traffic={traffic}", copies=5), DAY if traffic == "daily" else 4 * HOUR
    if policy == "rule":
        reward = envs.follow_the_rule(steps)
    elif policy == "idle":
        reward, _ = envs._advance(np.full(20, 20), steps)
    else:
        reward = sum(envs._advance(action, 1)[0] for action in Streams([0], "actions").integers(22, steps, 20)[0])
    sums = envs.buildings
    totals = reward, sums["day_waiting"] / 1e3, sums["day_energy"] / 1e6, sums["day_given_up"], sums["delivered"]
    for ours, (mean, deviation) in zip(totals, STATISTICS[traffic, policy], strict=True):
        assert abs(ours.mean() - mean) <= 3 * deviation * np.sqrt(2 / 5)


@pytest.mark.parametrize("size", [(), ("floors=3", "cars=1"), ("floors=25", "cars=6")])
def test_a_day_is_an_episode_without_a_reset_and_its_readings_add_up(size):
    envs, chance = started("decision_interval=20", *size, copies=2), Streams([0], "actions")
    spaces = envs._settings.spaces()
    assert len(set(clocks := envs.buildings["clock"].ravel().tolist())) == 2
    for _ in range(DAY // 20):
        step = envs.step(spaces.random_actions(chance.uniform(2 * spaces.agents, 1), envs.observation))
        assert not (step.terminated | step.truncated).any()
    assert (envs.buildings["clock"].ravel() - clocks).tolist() == [DAY, DAY]
    assert envs.episodes.steps == DAY // 20 * 2 * spaces.agents
    records = envs.episodes.drain()
    own = records[records["env"] == 1]
    (day,), (hours, (wait,), (energy,), (give_ups,)) = (
        whole_episodes(own),
        (own["score"][own["reading"] == name.encode()] for name in READINGS),
    )
    assert len(hours) == 24 and hours.sum() == pytest.approx(day["score"])
    assert (-1e4 * day["score"] - 500 * energy - 300 * give_ups) / wait == pytest.approx(13_267, rel=0.04)


def test_every_controller_meets_the_same_people():
    idle, ruled = started(*BASELINE, copies=2), started(*BASELINE, copies=2)
    idle._advance(np.full(8, 20), 9 * HOUR)
    ruled.follow_the_rule(9 * HOUR)
    first, second = idle.buildings["day_arrivals"].ravel()
    assert ruled.buildings["day_arrivals"].ravel().tolist() == [first, second] != [first, first]


def test_a_car_cannot_see_the_people_who_wait():
    envs = started()
    envs.buildings["clock"] = 12 * HOUR
    envs.follow_the_rule(HOUR // 10)
    envs._advance(np.zeros(4, np.int64), steps=0)
    seen = envs.observation
    assert envs.queues["length"].sum() > 0
    for name in "length", "arrived", "kg", "floor":
        envs.queues[name] = 0
    envs.cars["riders"] = envs.cars["buttons"] = envs.cars["rider_floor"] = 0
    envs._advance(np.zeros(4, np.int64), steps=0)
    assert_allclose(envs.observation, seen, rtol=0)


def test_it_is_a_gymnasium_environment_with_a_picture():
    env = gymnasium.make("rlsweep.envs.gym:LiftSim-v0", render_mode="rgb_array")
    check_env(env.unwrapped)
    assert env.reset(seed=0)[0].shape == (4, 286)
    before = env.render()
    assert env.step(np.array([9, 20, 20, 20]))[1] == pytest.approx(-(136.0625 + 150) * 5e-8)
    assert before.shape[2] == 3 and (env.render() != before).any()
