"""Which configurations are worse than the best by more than luck."""

import enum
import functools
import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri, stdtr

_ALPHA = 0.03  # under 5%, as a sample of the permutations stands for all
_PERMUTATIONS = 1000
_FEW_SCORES, _THOROUGH_PERMUTATIONS, _THOROUGH_ALPHA = 12, 20_000, 0.04  # affordable, and they need less of a margin


class Verdict(enum.StrEnum):
    BEST = "best"
    WORSE = "worse"
    UNTOLD = "within noise"
    TOO_FEW = "needs more seeds"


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
