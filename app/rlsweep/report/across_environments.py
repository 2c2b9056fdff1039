"""The measures of Agarwal et al. (2021), with intervals that hold for few seeds."""

from collections.abc import Sequence

import numpy as np

from rlsweep.report.statistics import Estimate

_RESAMPLES = 1000

Scores = Sequence[np.ndarray]
"""For each environment, the scores of one configuration's seeds along the last axis."""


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
