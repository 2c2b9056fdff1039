"""Seeded simulations of the report's statistics. Run as a script, it prints the rates for all sizes."""

import itertools

import numpy as np
import pytest

from rlsweep.report import across_environments, statistics, verdicts
from rlsweep.report.verdicts import Verdict

DRAWS = {
    "normal": lambda chance, shape: chance.normal(size=shape),
    "skewed": lambda chance, shape: chance.lognormal(size=shape),
    "solved or not": lambda chance, shape: 500.0 * (chance.random(shape) < 0.5),
    "mostly solved": lambda chance, shape: 500.0 * (chance.random(shape) < 0.8) + chance.normal(size=shape),
}
SEEDS, CONFIGURATIONS = (2, 3, 4, 5, 10), (2, 3, 12, 30, 100)


def called_worse(scores):
    order = np.argsort(-scores.mean(1), kind="stable")
    return np.array([verdict == Verdict.WORSE for verdict in verdicts.verdicts(list(scores[order]))])[np.argsort(order)]


def by_welch_and_holm(scores):
    """The usual method, which takes the best as given."""
    best = scores.mean(1).argmax()
    p_values = np.array(
        [np.inf if index == best else verdicts.welch(scores[best], own) for index, own in enumerate(scores)]
    )
    order = np.argsort(p_values)
    return np.logical_and.accumulate(p_values[order] * np.arange(len(scores) - 1, -1, -1).clip(1) <= 0.05)[
        np.argsort(order)
    ]


def false_alarms(kind, seeds, configurations, sweeps, method=called_worse):
    scores = DRAWS[kind](np.random.default_rng([seeds, configurations]), (sweeps, configurations, seeds))
    return np.mean([method(own).any() for own in scores])


def power(configurations, sweeps, method=called_worse):
    """The share of the others that are called worse than one that leads by three deviations, with five seeds."""
    scores = np.random.default_rng(0).normal(size=(sweeps, configurations, 5))
    scores[:, 0] += 3
    return np.mean([method(own)[1:].mean() for own in scores])


def median_coverage(kind, seeds, sweeps=20_000):
    chance = np.random.default_rng(seeds)
    median = np.median(DRAWS[kind](chance, 1_000_001))
    low, high = np.transpose([statistics.median_interval(own) for own in DRAWS[kind](chance, (sweeps, seeds))])
    return np.mean((low <= median) & (median <= high))


def aggregate_coverage(kind, seeds, environments, sweeps):
    """Of the interquartile mean and of the probability of improvement, with scores scaled as the report scales them."""
    chance, hits = np.random.default_rng([seeds, environments]), []
    truth = across_environments.interquartile_mean([DRAWS[kind](chance, 400_000)])
    for scores in DRAWS[kind](chance, (sweeps, 2, environments, seeds)):
        low, span = min(scores.min(), 0), max(scores.max(), 1e-9) - min(scores.min(), 0)
        first, second = (list(own) for own in (scores - low) / span)
        iqm, improvement = (
            across_environments.interquartile_estimate(first),
            across_environments.improvement_estimate(first, second),
        )
        hits.append(
            [iqm.low - 1e-9 <= (truth - low) / span <= iqm.high + 1e-9, improvement.low <= 0.5 <= improvement.high]
        )
    return np.mean(hits, 0)


@pytest.mark.slow
@pytest.mark.parametrize("kind", DRAWS)
@pytest.mark.parametrize(("seeds", "configurations"), list(itertools.product(SEEDS, CONFIGURATIONS)))
def test_equal_configurations_raise_a_false_alarm_in_at_most_5_percent_of_sweeps(kind, seeds, configurations):
    assert (
        false_alarms(
            kind, seeds, configurations, 2000 if configurations < 10 else 1000 if configurations < 100 else 600
        )
        <= 0.05
    )


def test_the_usual_method_fails_that_check():
    assert (
        false_alarms("solved or not", 3, 12, 200, by_welch_and_holm)
        > 0.2
        > 0.05
        >= false_alarms("solved or not", 3, 12, 200)
    )


@pytest.mark.parametrize("configurations", [2, 12, 30])
def test_a_gap_of_three_deviations_is_found_about_as_often_as_by_the_usual_method(configurations):
    assert power(configurations, 150) > max(0.6, power(configurations, 150, by_welch_and_holm) - 0.03)


def test_three_seeds_can_show_a_plain_difference_and_two_cannot():
    assert verdicts.verdicts([np.array([500.0, 498, 499]), np.array([20.0, 22, 21])])[1] == Verdict.WORSE
    assert verdicts.verdicts([np.array([500.0, 500]), np.array([20.0, 20])])[1] == Verdict.TOO_FEW


@pytest.mark.parametrize("kind", DRAWS)
def test_the_interval_for_the_median_covers_it_or_is_not_given(kind):
    assert all(np.isnan(statistics.median_interval(np.arange(seeds))).all() for seeds in range(1, 5))
    assert min(median_coverage(kind, seeds, 20_000 if seeds == 5 else 2000) for seeds in range(5, 11)) >= 0.93


@pytest.mark.slow
@pytest.mark.parametrize("kind", DRAWS)
@pytest.mark.parametrize(("seeds", "environments"), list(itertools.product((2, 3, 5, 10), (2, 5))))
def test_the_intervals_across_environments_cover_the_truth(kind, seeds, environments):
    assert aggregate_coverage(kind, seeds, environments, 400).min() >= 0.93


if __name__ == "__main__":
    for kind in DRAWS:
        sizes = list(itertools.product(SEEDS, CONFIGURATIONS))
        alarms = [
            max(false_alarms(kind, *size, 600, method) for size in sizes)
            for method in (called_worse, by_welch_and_holm)
        ]
        median = min(median_coverage(kind, seeds) for seeds in range(5, 11))
        across = np.min([aggregate_coverage(kind, *size, 400) for size in itertools.product((2, 3, 5, 10), (2, 5))], 0)
        print(f"{kind}: most false alarms {alarms}; least coverage: median {median}, across environments {across}")
    for count in 2, 12, 30, 100:
        print(f"power with {count} configurations:", power(count, 600), power(count, 600, by_welch_and_holm))
