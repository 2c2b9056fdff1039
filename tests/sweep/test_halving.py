from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs import job
from rlsweep.config.compose import compose_plain
from rlsweep.config.pairing import check_pairing
from rlsweep.config.search_space import SearchSpace
from rlsweep.config.users_files import BUILT_IN
from rlsweep.errors import UsageError
from rlsweep.report.importance import importance
from rlsweep.settings import per_run_names
from rlsweep.sweep.tuning import budget
from rlsweep.sweep.tuning.halving import rungs_for, survivors
from rlsweep.sweep.tuning.settings import StudySettings


def space_of(*lines):
    return SearchSpace(OverridesParser.create().parse_overrides(list(lines)))


def test_the_best_third_survives_and_so_does_a_tie():
    assert survivors(dict(zip("abcdefg", [7, 6, 5, 4, 3, 2, 1], strict=True))) == list("abc")
    assert survivors(dict(zip("abcdef", [1, 0, 0, 0, 0, -1], strict=True))) == list("abcde")
    assert survivors({}) == []


def test_no_rung_falls_in_the_warm_up():
    assert rungs_for([job("algorithm=ppo")], 90_000, 3) == [10_000, 30_000, 90_000]
    assert rungs_for([job("algorithm=dqn", "algorithm.warm_up_steps=5000")], 90_000, 3) == [30_000, 90_000]
    assert rungs_for([job("algorithm=ppo")], 2, 1000)[-1] == 2


@settings(max_examples=50, derandomize=True)
@given(st.floats(1e-4, 0.05))
def test_a_discount_is_rounded_by_its_distance_from_1(distance):
    space = space_of("gamma=tag(near_one,interval(0.95,0.9999))")
    point = space.point({"gamma": distance})
    assert len(point["gamma"]) <= 8 and 1 - float(point["gamma"]) == pytest.approx(distance, rel=0.006)
    assert space.values(point) == pytest.approx({"gamma": distance}, rel=0.006)


@pytest.mark.parametrize("algorithm", sorted(path.stem for path in (BUILT_IN / "algorithm").glob("*.yaml")))
def test_every_algorithm_has_ranges_that_it_can_train_on_in_one_group(algorithm):
    chosen = f"algorithm={algorithm}", f"environment={'cartpole' if algorithm in ('dqn', 'async_q') else 'pendulum'}"
    space = space_of(*compose_plain(chosen)["algorithm"]["search_space"])
    low, high = (job(*chosen, *space.overrides(corner)) for corner in space.corners())
    assert low.algorithm != high.algorithm
    check_pairing(low)
    check_pairing(high)
    assert low.spreads_over_cores or (low.group_key == high.group_key and per_run_names(type(low.algorithm)))


class Steady:
    """A machine that does 10,000 steps a second."""

    def __init__(self, *_):
        pass

    def seconds(self, trials, seeds, steps, episodes):
        return trials * seeds * steps / 1e4


def budget_for(monkeypatch, minutes, *typed):
    monkeypatch.setattr(budget, "Pace", Steady)
    monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=lambda: 0))
    example, keys = SimpleNamespace(job=job("preset=none", *typed)), [line.partition("=")[0] for line in typed]
    trials = SimpleNamespace(
        example=example, jobs=[example.job], space=space_of(), first_points=[{}], is_set_by_user=keys.__contains__
    )
    return budget.TimedBudget(trials, StudySettings(True, minutes, None, 27, 3, None, 3, 5, "tpe", 0), 0)


@pytest.mark.parametrize("minutes", [1, 10, 25])
def test_runs_are_shortened_until_a_batch_and_the_new_seeds_fill_the_minutes(minutes, monkeypatch):
    fitted = budget_for(monkeypatch, minutes)
    first, second, last = fitted.rungs
    seconds = (27 * first + 9 * (second - first) + 3 * (last - second) + 10 * last) / 1e4
    assert 0.55 * 60 * minutes < seconds < 60 * minutes and (fitted.seeds, fitted.new_trials(27, 0)) == (1, 27)
    assert f"total_steps={last}" in fitted.overrides(searching=False)


def test_typed_steps_are_kept_and_the_trials_give_way_or_the_minutes_are_refused(monkeypatch):
    tight, ample = (budget_for(monkeypatch, minutes, "total_steps=4e5") for minutes in (10, 600))
    assert tight.total_steps == 4e5 and 3 <= tight.new_trials(27, 0) < 27 and tight.finalists(0) == 1
    assert (ample.seeds, ample.new_trials(27, 0), ample.finalists(0)) == (3, 27, 3)
    with pytest.raises(UsageError, match=r"takes about (9|10) here"):
        budget_for(monkeypatch, 5, "total_steps=4e5")


def test_the_new_seeds_stop_in_time_to_be_scored(monkeypatch):
    fitted = budget_for(monkeypatch, 10)
    monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=lambda: 480))
    (line,) = fitted.last_call(2, 27)
    assert 1.5 < job(line).stop.minutes < 2


def trials_with(effect, seed, count=40):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"rate": 10 ** random.uniform(-5, -1, count), "idle": random.uniform(size=count)})
    table["size"] = random.choice(["[8]", "[64]"], count)
    score = effect(np.log10(table["rate"])) + random.normal(size=count)
    table = table.astype(str).assign(rank=pd.Series(score).rank(ascending=False), seeds=1, failed=0)
    return importance(table.sort_values("rank"), ["rate", "idle", "size"])


def test_a_setting_with_its_best_in_the_middle_is_found():
    table = trials_with(lambda exponent: -2 * (exponent + 3) ** 2, 0)
    assert table["setting"][table["mattered"]].tolist() == ["rate"]
    low, high = map(float, table["in_the_best_quarter"].iloc[0].split(" to "))
    assert 5e-5 < low < 1e-3 < high < 2e-2
    assert trials_with(np.square, 0, count=8) is None


def test_settings_that_do_nothing_are_seldom_said_to_matter():
    assert sum(trials_with(np.zeros_like, seed)["mattered"].any() for seed in range(60)) <= 7
