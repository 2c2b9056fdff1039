"""Comparing configurations across environments."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rlsweep.report import drawing
from rlsweep.report.across_environments import improvement_estimate, interquartile_estimate
from rlsweep.report.ranking import Contest

_MOST_COMPARED, _MOST_DRAWN = 8, 25


class Aggregate(NamedTuple):
    environments: list[str]
    scores: pd.DataFrame
    """The best first."""
    improvements: pd.DataFrame
    left_out: list[str]


def across_environments(contests: Sequence[Contest]) -> Aggregate | None:
    """Over the environments where all configurations can be compared, if there are two of each."""
    counts = Counter(contest.environment for contest in contests)
    scores: dict[str, list[np.ndarray]] = {entry.configuration: [] for each in contests for entry in each.entries}
    whole = [contest for contest in contests if counts[contest.environment] == 1]
    for contest in whole:
        # From the worst seen. Final scores alone would stretch any difference, however small, to the whole scale.
        low = min(contest.floor, *(entry.merits.min() for entry in contest.entries))
        span = max(entry.merits.max() for entry in contest.entries) - low
        for entry in contest.entries:
            scores[entry.configuration].append((entry.merits - low) / span if span else np.ones(len(entry.merits)))
    complete = {name: own for name, own in scores.items() if len(own) == len(whole)}
    if len(whole) < 2 or len(complete) < 2:
        return None
    rows = [(name, *map(float, interquartile_estimate(own))) for name, own in complete.items()]
    table = pd.DataFrame(rows, columns=["configuration", "iqm", "ci_low", "ci_high"])
    table = table.sort_values("iqm", ascending=False, kind="stable", ignore_index=True)
    pairs = [
        (first, second, *map(float, improvement_estimate(complete[first], complete[second])))
        for first, second in itertools.combinations(table["configuration"][:_MOST_COMPARED], 2)
    ]
    improvements = pd.DataFrame(pairs, columns=["configuration", "beats", "probability", "ci_low", "ci_high"])
    left_out = [name for name in scores if name not in complete]
    return Aggregate([contest.environment for contest in whole], table, improvements, left_out)


def figure(aggregate: Aggregate) -> Figure:
    scores = aggregate.scores[:_MOST_DRAWN]
    best = scores["configuration"][0]
    beaten = aggregate.improvements[aggregate.improvements["configuration"] == best]
    heights = [0.9 + 0.3 * len(table) for table in (scores, beaten)]
    drawn = Figure(figsize=(8, sum(heights) + 0.4), layout="constrained")
    top, bottom = drawn.subplots(2, height_ratios=heights)
    for axes, table, name, value in (top, scores, "configuration", "iqm"), (bottom, beaten, "beats", "probability"):
        places = np.arange(len(table))
        axes.hlines(places, table["ci_low"], table["ci_high"], color=drawing.COLOURS[0], alpha=0.4, linewidth=7)
        axes.plot(table[value], places, "|", color=drawing.COLOURS[0], markersize=12, markeredgewidth=2)
        axes.set_yticks(places, [drawing.wrapped(label, 48) for label in table[name]], fontsize=8)
        axes.set_ylim(len(table) - 0.4, -0.6)
    shown = f"the best {len(scores)} of {len(aggregate.scores)}; " if len(scores) < len(aggregate.scores) else ""
    drawing.title(top, f"Across {len(aggregate.environments)} environments", f"{shown}95% intervals")
    top.set_xlabel("Mean of the middle half of all scores, from the worst seen (0) to the best (1)")
    bottom.axvline(0.5, color="0.4", linestyle="dashed", linewidth=1)
    bottom.set(xlim=(-0.02, 1.02), xlabel=drawing.wrapped(f"Probability that {best} does better", 70))
    return drawn
