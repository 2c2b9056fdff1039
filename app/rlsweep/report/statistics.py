"""Uncertainty over seeds. The measures across environments are those of Agarwal et al. (2021)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

_RESAMPLES = 2000

Scores = Sequence[np.ndarray]
"""For each environment, the scores of one configuration's seeds along the last axis."""


class Estimate(NamedTuple):
    """With its 95% interval."""

    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def over_seeds(samples: np.ndarray) -> Estimate:
    """The mean along the first axis, by Student's t. One seed gives NaN for the interval."""
    seeds, mean = len(samples), samples.mean(axis=0)
    margin = stdtrit(seeds - 1, 0.975) * samples.std(axis=0, ddof=1) / np.sqrt(seeds) if seeds > 1 else np.nan
    return Estimate(mean, mean - margin, mean + margin)


def welch(first: np.ndarray, second: np.ndarray) -> float:
    """The two-sided p-value of a difference in means, or NaN if either has one seed."""
    sizes = np.array([len(first), len(second)])
    if sizes.min() < 2:
        return np.nan
    variances, difference = np.array([first.var(ddof=1), second.var(ddof=1)]) / sizes, first.mean() - second.mean()
    if not variances.sum():
        return float(difference == 0)
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    return float(2 * stdtr(freedom, -abs(difference) / np.sqrt(variances.sum())))


def significant(p_values: np.ndarray) -> np.ndarray:
    """Holm's method: with equal configurations, the chance that any is called worse stays near 5%."""
    order, tested = np.argsort(p_values), np.isfinite(p_values).sum()
    passed = np.logical_and.accumulate(p_values[order] * (tested - np.arange(len(order))) <= 0.05)
    return passed[np.argsort(order)]


def interquartile_mean(scores: Scores) -> np.ndarray:
    """The mean of the middle half of all runs. Environments weigh alike, however many seeds each has."""
    counts = [own.shape[-1] for own in scores]
    copies = [1 if len(set(counts)) == 1 else round(10 * max(counts) / count) for count in counts]
    pooled = np.sort(np.concatenate([own.repeat(n, -1) for own, n in zip(scores, copies, strict=True)], -1))
    cut = pooled.shape[-1] // 4
    return pooled[..., cut : pooled.shape[-1] - cut].mean(-1)


def probability_of_improvement(first: Scores, second: Scores) -> np.ndarray:
    """That a run of the first beats a run of the second on a random environment. A tie counts half."""
    wins = [np.sign(x[..., :, None] - y[..., None, :]).mean((-2, -1)) for x, y in zip(first, second, strict=True)]
    return (1 + np.mean(wins, 0)) / 2


def bootstrap(statistic: Callable[..., np.ndarray], *configurations: Scores) -> Estimate:
    """By resampling the seeds within each environment. NaN for the interval if one of them has a single seed."""
    value = statistic(*configurations)
    if min(len(own) for scores in configurations for own in scores) < 2:
        return Estimate(value, np.array(np.nan), np.array(np.nan))
    chance = np.random.default_rng(0)
    resampled = ([chance.choice(own, (_RESAMPLES, len(own))) for own in scores] for scores in configurations)
    return Estimate(value, *np.percentile(statistic(*resampled), [2.5, 97.5]))
