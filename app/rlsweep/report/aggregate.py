"""Comparing configurations across environments."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rlsweep.report import drawing
from rlsweep.report.results import Result, grouped
from rlsweep.report.statistics import bootstrap, interquartile_mean, probability_of_improvement
from rlsweep.store.objective import RETURN
from rlsweep.store.run import TRAIN_RETURN

_MOST_COMPARED, _MOST_DRAWN = 8, 25


class Aggregate(NamedTuple):
    environments: list[str]
    scores: pd.DataFrame
    """The best first."""
    improvements: pd.DataFrame
    left_out: list[str]


def across_environments(results: Sequence[Result]) -> Aggregate | None:
    """Over the environments where all configurations had the same steps, if there are two of each."""
    scores: dict[str, dict[str, np.ndarray]] = {result.record.configuration: {} for result in results}
    environments = []
    for environment, own in grouped([r for r in results if r.finished], lambda r: r.record.environment).items():
        if len({(result.settings.get("total_steps"), result.objective) for result in own}) == 1:
            environments.append(environment)
            low, high = _range(own)
            for name, seeds in grouped(own, lambda result: result.record.configuration).items():
                scores[name][environment] = np.array(
                    [(r.merit - low) / (high - low) if high > low else 1 for r in seeds]
                )
    complete = {name: list(own.values()) for name, own in scores.items() if len(own) == len(environments)}
    if len(environments) < 2 or len(complete) < 2:
        return None
    rows = [(name, *map(float, bootstrap(interquartile_mean, own))) for name, own in complete.items()]
    table = pd.DataFrame(rows, columns=["configuration", "iqm", "ci_low", "ci_high"])
    table = table.sort_values("iqm", ascending=False, kind="stable", ignore_index=True)
    pairs = [
        (first, second, *map(float, bootstrap(probability_of_improvement, complete[first], complete[second])))
        for first, second in itertools.combinations(table["configuration"][:_MOST_COMPARED], 2)
    ]
    improvements = pd.DataFrame(pairs, columns=["configuration", "beats", "probability", "ci_low", "ci_high"])
    return Aggregate(environments, table, improvements, [name for name in scores if name not in complete])


def _range(results: Sequence[Result]) -> tuple[float, float]:
    """From the worst return at the start or the end of a run to the best final score.

    Final scores alone would stretch any difference between them, however small, to the whole scale.
    """
    scores, (metric, sign) = [result.merit for result in results], results[0].objective
    first = TRAIN_RETURN if metric == RETURN else f"train/{metric}"
    return min(scores + [sign * x for result in results for x in result.series(first)[0, :1]]), max(scores)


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
    drawing.title(top, f"Across {len(aggregate.environments)} environments", f"{shown}95% stratified bootstrap")
    top.set_xlabel("Interquartile mean of normalised final scores")
    bottom.axvline(0.5, color="0.4", linestyle="dashed", linewidth=1)
    bottom.set(xlim=(-0.02, 1.02), xlabel=drawing.wrapped(f"Probability that {best} does better", 70))
    return drawn
