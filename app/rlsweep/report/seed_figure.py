"""Each seed's final score, beside the baselines."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rlsweep.report import drawing
from rlsweep.report.curve_figures import reference_looks
from rlsweep.report.results import Result, by_configuration

_MOST_ROWS = 20  # of each environment


def figure(results: Sequence[Result], summary: pd.DataFrame, references: Mapping[str, Mapping[str, float]]) -> Figure:
    tables = dict(list(summary.groupby("environment", sort=False)))
    seeds, rules, colour = by_configuration(results), reference_looks(references), drawing.COLOURS[0]
    heights = [1 + 0.32 * min(len(table), _MOST_ROWS) for table in tables.values()]
    drawn = Figure(figsize=(7.5, sum(heights) + 0.5), layout="constrained")
    panels = drawn.subplots(len(tables), height_ratios=heights, squeeze=False)[:, 0]
    for axes, (environment, table) in zip(panels, tables.items(), strict=True):
        shown = table[:_MOST_ROWS]
        for place, name in enumerate(shown["configuration"]):
            values = [result.value for result in seeds[str(environment), name] if result.finished]
            axes.plot(
                values, place + np.linspace(-0.15, 0.15, len(values) + 2)[1:-1], "o", color=colour, alpha=0.5, ms=5
            )
        axes.plot(shown["objective_mean"], range(len(shown)), "|", color="black", markersize=14, markeredgewidth=1.5)
        for name, level in references.get(str(environment), {}).items():
            axes.axvline(level, **rules[name])
        axes.set_yticks(
            range(len(shown)),
            [
                drawing.wrapped(name + f" ({count} failed)" * bool(count), 40)
                for name, count in shown[["configuration", "failed"]].to_numpy()
            ],
            fontsize=8,
        )
        axes.set(ylim=(len(shown) - 0.4, -0.6), xlabel=drawing.objective_label(list(table["objective"])))
        axes.locator_params(axis="x", nbins=6)
        drawing.title(axes, str(environment), f"the best {len(shown)} of {len(table)}" * (len(shown) < len(table)))
    legend = {
        "a seed": Line2D([], [], marker="o", color=colour, alpha=0.5, linestyle=""),
        "their mean": Line2D([], [], marker="|", color="black", markersize=12, linestyle=""),
        **{drawing.wrapped(name, 40): Line2D([], [], **look) for name, look in rules.items()},
    }
    drawn.legend(legend.values(), legend, loc="outside lower center", ncols=min(4, len(legend)), frameon=False)
    return drawn
