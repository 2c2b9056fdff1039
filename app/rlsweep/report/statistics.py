"""Uncertainty over seeds."""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, stdtrit

SURE = 0.93
"""The least chance that `median_interval` holds. Five seeds give 93.75%."""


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


def median_interval(scores: np.ndarray) -> tuple[float, float]:
    """Two of the scores, between which the median of all possible ones lies, whatever their distribution.

    NaN if there are too few for that to hold with `SURE`.
    """
    count, ordered = len(scores), np.sort(scores)
    outside = int((2 * bdtr(np.arange(count), count, 0.5) <= 1 - SURE).sum())
    return (float(ordered[outside - 1]), float(ordered[-outside])) if outside else (np.nan, np.nan)
