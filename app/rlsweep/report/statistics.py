"""Uncertainty over seeds. The measures across environments are those of Agarwal et al. (2021)."""

import enum
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, ndtri, stdtr, stdtrit

SURE = 0.93
"""The least chance that `median_interval` holds. Five seeds give 93.75%."""
_ALPHA = 0.03  # under 5%, as a sample of the permutations stands for all
_RESAMPLES, _PERMUTATIONS = 1000, 1000
_FEW_SCORES, _THOROUGH_PERMUTATIONS, _THOROUGH_ALPHA = 12, 20_000, 0.04  # affordable, and they need less of a margin


class Verdict(enum.StrEnum):
    BEST = "best"
    WORSE = "worse"
    UNTOLD = "within noise"
    TOO_FEW = "needs more seeds"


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


def median_interval(scores: np.ndarray) -> tuple[float, float]:
    """Two of the scores, between which the median of all possible ones lies, whatever their distribution.

    NaN if there are too few for that to hold with `SURE`.
    """
    count, ordered = len(scores), np.sort(scores)
    outside = int((2 * bdtr(np.arange(count), count, 0.5) <= 1 - SURE).sum())
    return (float(ordered[outside - 1]), float(ordered[-outside])) if outside else (np.nan, np.nan)


def verdicts(configurations: Sequence[np.ndarray]) -> list[Verdict]:
    """Each one's scores against those of the first, which has the highest mean."""
    best, found = configurations[0], [Verdict.BEST] + [Verdict.TOO_FEW] * (len(configurations) - 1)
    left = [index for index, own in enumerate(configurations) if len(own) > 1]
    if len(best) < 2 or len(left) < 2:
        return found
    p_values = {index: welch(best, configurations[index]) for index in left[1:]}
    sizes = [len(configurations[index]) for index in left]
    if not _can_tell(sizes):
        if len(left) == 2 and min(sizes) >= 3:  # three that all beat three others are luck in 1 of 32 at most
            apart = best.min() > configurations[left[1]].max() and p_values[left[1]] < 0.01
            found[left[1]] = Verdict.WORSE if apart else Verdict.UNTOLD
        return found
    for index in left[1:]:
        found[index] = Verdict.UNTOLD
    # Stepping down: without those that are clearly worse, the rest may be told apart.
    while suspects := [index for index in left[1:] if p_values[index] < 0.05]:
        by_luck = _largest_gaps_by_luck([configurations[index] for index in left])
        worse = [index for index in suspects if _gap(best, configurations[index]) > by_luck]
        if not worse:
            break
        for index in worse:
            found[index] = Verdict.WORSE
            left.remove(index)
    return found


def _can_tell(sizes: Sequence[int]) -> bool:
    """Whether one having all the best scores and another all the worst would be unlikely enough."""
    first, second = sorted(sizes)[-2:]
    ways = math.comb(sum(sizes), first) * math.comb(sum(sizes) - first, second)
    return len(sizes) * (len(sizes) - 1) / ways <= _ALPHA


def _gap(first: np.ndarray, second: np.ndarray) -> float:
    return (first.mean() - second.mean()) / math.sqrt(1 / len(first) + 1 / len(second))


@functools.lru_cache(maxsize=8)
def _permutations(size: int) -> np.ndarray:
    """Those of a power of two, less the places that are too high, as shuffling anew at each step down is slow."""
    if size <= _FEW_SCORES:
        return _shuffled(size, _THOROUGH_PERMUTATIONS)
    if (whole := 1 << (size - 1).bit_length()) > size:
        return _permutations(whole)[_permutations(whole) < size].reshape(_PERMUTATIONS, size)
    return _shuffled(size, _PERMUTATIONS)


def _shuffled(size: int, times: int) -> np.ndarray:
    return np.random.default_rng(0).permuted(np.tile(np.arange(size, dtype=np.int32), (times, 1)), axis=1)


def _largest_gaps_by_luck(configurations: Sequence[np.ndarray]) -> float:
    """What the largest `_gap` of any pair rarely exceeds, if scores are dealt out at random."""
    sizes, pooled = np.array(list(map(len, configurations))), np.concatenate(configurations)
    pooled = pooled - pooled.mean()
    means = np.add.reduceat(pooled[_permutations(len(pooled))], np.cumsum(sizes) - sizes, axis=1) / sizes
    ends = {size: (means[:, sizes == size].max(1), means[:, sizes == size].min(1)) for size in set(sizes.tolist())}
    gaps = np.max([(ends[a][0] - ends[b][1]) / math.sqrt(1 / a + 1 / b) for a in ends for b in ends], 0)
    alpha = _THOROUGH_ALPHA if len(pooled) <= _FEW_SCORES else _ALPHA
    return float(np.quantile(gaps, 1 - alpha, method="higher")) + 1e-9 * np.abs(pooled).max()  # a tie is no win


def seeds_to_tell(best: np.ndarray, other: np.ndarray, configurations: int) -> float:
    """Roughly how many each would need for `verdicts` to find the gap that they now show."""
    gap, variances = best.mean() - other.mean(), [own.var(ddof=1) if len(own) > 1 else 0 for own in (best, other)]
    deviations = ndtri(1 - _ALPHA / (configurations * (configurations - 1))) + ndtri(0.8)
    return deviations**2 * (sum(variances) / gap**2 + 1 / 2) if gap > 0 else math.inf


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


def _weights(scores: Scores) -> tuple[list[np.ndarray], np.ndarray]:
    """Draws of how much each seed stands for, and of the share of all that no seed has shown.

    The environments' own shares vary too: with few seeds, one that happens to show no spread would pass for certain.
    """
    chance, fewest = np.random.default_rng([len(own) for own in scores]), min(map(len, scores))
    unseen = chance.beta(1, fewest * len(scores), _RESAMPLES)
    weights = [chance.exponential(1 / len(own), (_RESAMPLES, len(own))) for own in scores]
    total = np.hstack(weights).sum(1, keepdims=True)
    return [own / total for own in weights], unseen


def interquartile_estimate(scores: Scores) -> Estimate:
    """For scores from 0 to 1. What no seed has shown is put at 0 for the lower end, and at 1 for the upper."""
    if min(map(len, scores)) < 2:
        return Estimate(interquartile_mean(scores), np.array(np.nan), np.array(np.nan))
    (weights, unseen), pooled = _weights(scores), np.concatenate(scores)
    order = np.argsort(pooled)
    seen = np.hstack(weights)[:, order].cumsum(1) * (1 - unseen[:, None])
    values = np.concatenate([[0], pooled[order], [1]])
    draws = []
    for at_zero in unseen[:, None], np.zeros((_RESAMPLES, 1)):
        edges = np.hstack([0 * at_zero, at_zero, at_zero + seen, 1 + 0 * at_zero])
        draws.append(2 * np.diff(edges.clip(0.25, 0.75)) @ values)
    mean = interquartile_mean(scores)
    return Estimate(
        mean, np.minimum(mean, np.quantile(draws[0], 0.025)), np.maximum(mean, np.quantile(draws[1], 0.975))
    )


def improvement_estimate(first: Scores, second: Scores) -> Estimate:
    """In the same way: what no seed has shown loses for the lower end, and wins for the upper."""
    mean = probability_of_improvement(first, second)
    if min(map(len, [*first, *second])) < 2:
        return Estimate(mean, np.array(np.nan), np.array(np.nan))
    (ours, unseen), (theirs, their_unseen) = _weights(first), _weights(second)
    ours, theirs = ([own / own.sum(1, keepdims=True) for own in weights] for weights in (ours, theirs))
    wins = [(1 + np.sign(x[:, None] - y)) / 2 for x, y in zip(first, second, strict=True)]
    share = np.mean([((a @ won) * b[::-1]).sum(1) for a, won, b in zip(ours, wins, theirs, strict=True)], 0)
    seen = (1 - unseen) * (1 - their_unseen[::-1])  # reversed, so that the two are drawn independently
    return Estimate(mean, np.quantile(share * seen, 0.025), np.quantile(1 - (1 - share) * seen, 0.975))
