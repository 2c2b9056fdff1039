"""Uncertainty over seeds."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit


class Estimate(NamedTuple):
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def over_seeds(samples: np.ndarray) -> Estimate:
    """The mean along the first axis and its 95% interval by Student's t. One seed gives NaN for the interval."""
    seeds, mean = len(samples), samples.mean(axis=0)
    margin = stdtrit(seeds - 1, 0.975) * samples.std(axis=0, ddof=1) / np.sqrt(seeds) if seeds > 1 else np.nan
    return Estimate(mean, mean - margin, mean + margin)
