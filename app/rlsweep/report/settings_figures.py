"""Final score against what was swept."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter, NullLocator

from rlsweep.report import drawing

_MOST_TICKS, _MOST_CELLS_ACROSS, _MOST_LABELLED_CELLS = 8, 25, 100


def figures(summary: pd.DataFrame, swept: Sequence[str], searched: bool) -> Iterator[tuple[str, Figure]]:
    """By file name: one for each setting, and a heat map if two of them form a grid."""
    keys = [key for key in swept if key in summary and summary[key].nunique() > 1]
    for key in keys:
        others = [other for other in ("algorithm", *keys) if other != key and summary[other].nunique() > 1]
        name = re.sub(r"\W+", "_", _short(key), flags=re.ASCII)[:80]
        yield f"score_by_{name}", _against(summary.dropna(subset=key), key, others, searched)
    if len(keys) == 2 and not (searched and summary["rung"].nunique() > 1):
        grid = summary.dropna(subset=keys)
        rows, columns = grid[keys].nunique()
        if max(rows, columns) <= _MOST_CELLS_ACROSS and 2 * len(grid[keys].drop_duplicates()) > rows * columns:
            yield "heat_map", _heat_maps(grid, *keys)


def _short(key: str) -> str:
    return key.removeprefix("algorithm.")


def _in_order(values: pd.Series) -> tuple[list[str], np.ndarray | None]:
    """The distinct values, and their numbers if they all are numbers."""
    texts = values.drop_duplicates()
    numbers = pd.to_numeric(texts, errors="coerce").astype(float).sort_values()
    return (list(texts[numbers.index]), numbers.to_numpy()) if np.isfinite(numbers).all() else (list(texts), None)


def _against(summary: pd.DataFrame, key: str, others: list[str], searched: bool) -> Figure:
    """A line joins configurations that differ in nothing else. If there would be too many, there are only points."""
    names = (
        summary[others].fillna("").apply(lambda row: " ".join(_label(*pair) for pair in row.items() if pair[1]), axis=1)
    )
    summary = summary.assign(line=names if others else "")
    joined = summary["line"].nunique() <= len(drawing.COLOURS) and not searched
    summary = summary if joined else summary.assign(line=_kinds(summary))
    colours = dict(zip(summary["line"].unique(), drawing.COLOURS * 9, strict=False))
    texts, numbers = _in_order(summary[key])
    on_scale = numbers is not None and (searched or len(texts) > _MOST_TICKS)
    places = dict(zip(texts, numbers if on_scale and numbers is not None else range(len(texts)), strict=True))

    legend = {name: Line2D([], [], color=colour, marker="o") for name, colour in colours.items()}
    figure, panels = drawing.panels(summary["environment"].unique(), legend if len(legend) > 1 else {})
    for environment, axes in panels.items():
        own = summary[summary["environment"] == environment]
        for index, (line, rows) in enumerate(
            own.assign(x=own[key].map(places)).sort_values("x").groupby("line", sort=False)
        ):
            x, colour = rows["x"] + (0 if on_scale else 0.04 * (index - (len(colours) - 1) / 2)), colours[str(line)]
            axes.vlines(x, rows["worst_seed"], rows["best_seed"], color=colour, alpha=0.4 if joined else 0.12)
            axes.plot(
                x, rows["objective_mean"], "o-" if joined and numbers is not None else "o", color=colour, markersize=4
            )
            lost = x[rows["seeds"] == 0]
            axes.plot(lost, [0.03] * len(lost), "x", color=colour, transform=axes.get_xaxis_transform())
        caption = "trials; bars: worst to best seed" if searched else "bars: worst to best seed"
        drawing.title(axes, environment, caption + ("" if own["seeds"].all() else "\nx: no seed finished"))
        axes.set(
            xlabel=drawing.wrapped(_short(key), 50),
            ylabel=drawing.wrapped(drawing.objective_label(list(own["objective"])), 40),
        )
        if not on_scale:
            _label_ticks(axes, texts)
        elif numbers is not None and numbers[0] >= 0.5 and 0 < 20 * (1 - numbers[-1]) < 1 - numbers[0]:
            axes.set_xscale("logit")
            axes.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
        elif numbers is not None and numbers[0] > 0 and numbers[-1] > 20 * numbers[0]:
            axes.set_xscale("log")
            axes.xaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())  # its own labels need math text
    return figure


def _kinds(summary: pd.DataFrame) -> pd.Series:
    """Trials that were stopped early are told apart, as their scores are from fewer steps."""
    if "rung" in summary and summary["rung"][summary["rung"] > 0].nunique() > 1:
        return summary["rung"].map(lambda steps: f"after {steps:,} steps" if steps else "failed")
    return summary["algorithm"]


def _label(key: object, value: str) -> str:
    return value if key == "algorithm" else f"{_short(str(key))}={value}"


def _label_ticks(axes: Axes, texts: list[str]) -> None:
    every, slanted = -(-len(texts) // _MOST_CELLS_ACROSS), sum(map(len, texts)) > 36
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor", "fontsize": 8} if slanted else {}
    axes.set_xticks(range(0, len(texts), every), [drawing.wrapped(text, 24) for text in texts[::every]], **slant)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlim(-0.5, len(texts) - 0.5)


def _heat_maps(summary: pd.DataFrame, down: str, across: str) -> Figure:
    (rows, _), (columns, _) = _in_order(summary[down]), _in_order(summary[across])
    names = summary["environment"] + (" " + summary["algorithm"] if summary["algorithm"].nunique() > 1 else "")
    figure, panels = drawing.panels(names.unique(), {})
    for name, axes in panels.items():
        own = summary[names == name].drop_duplicates([down, across])
        grid = own.pivot(index=down, columns=across, values="objective_mean")
        scores = grid.reindex(index=rows, columns=columns).to_numpy()
        rivals = summary["objective_mean"][summary["environment"] == own["environment"].iloc[0]]
        image = axes.imshow(scores, "viridis", aspect="auto", vmin=rivals.min(), vmax=rivals.max(), origin="lower")
        figure.colorbar(image, ax=axes, label=drawing.wrapped(drawing.objective_label(list(own["objective"])), 40))
        for (row, column), score in np.ndenumerate(scores) if scores.size <= _MOST_LABELLED_CELLS else ():
            dark = np.isfinite(score) and np.less(image.norm(score), 0.6)
            text = f"{score:.3g}" if abs(score) < 100 else f"{score:.0f}" if np.isfinite(score) else "none"
            size, colour = min(9, 60 / len(columns)), "white" if dark else "black"
            axes.text(column, row, text, ha="center", va="center", fontsize=size, color=colour)
        drawing.title(axes, name, "mean over seeds")
        _label_ticks(axes, columns)
        axes.set_yticks(
            range(len(rows)), [drawing.wrapped(text, 24) for text in rows], fontsize=8 if len(rows) > 8 else 10
        )
        axes.set(xlabel=drawing.wrapped(_short(across), 40), ylabel=drawing.wrapped(_short(down), 32))
        axes.grid(False)
    return figure
