"""Training return against steps, or against time."""

import itertools
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rlsweep.report import drawing
from rlsweep.report.drawing import COLOURS

_DASHES = ["solid", "dashed", "dotted", "dashdot"]
_MOST_TOLD_APART = 14
_BACKGROUND: dict[str, Any] = {"color": "0.75", "linewidth": 0.6}
_REFERENCE_DASHES = (0, (6, 3)), (0, (1, 2)), (0, (6, 2, 1, 2)), (0, (3, 5)), (0, (12, 2))


def figure(
    curves: pd.DataFrame,
    summary: pd.DataFrame,
    references: Mapping[str, Mapping[str, float]],
    against: Literal["step", "seconds"] = "step",
    label: str = drawing.TRAINING_RETURN,
) -> Figure:
    """A panel for each environment and a line for each configuration, which looks the same in every panel.

    Of many configurations, the best stand out and the others are grey.
    """
    looks, legend = _looks_and_legend(curves, summary)
    rules = reference_looks(references)
    legend |= {name: Line2D([], [], **look) for name, look in rules.items()}
    drawn, panels = drawing.panels(summary["environment"].unique(), legend)
    for environment, axes in panels.items():
        own_curves, own_summary = (table[table["environment"] == environment] for table in (curves, summary))
        drawing.title(axes, environment, _caption(own_curves, own_summary))
        drawing.label_training_axes(
            axes, "Agent steps" if against == "step" else "Wall time of the run's group (s)", label
        )
        levels = [(level, rules[name]) for name, level in references.get(environment, {}).items()]
        _draw_panel(axes, own_curves, against, looks, levels)
    return drawn


def readings_figure(curves: Mapping[str, pd.DataFrame], summary: pd.DataFrame) -> Figure:
    """A panel for each metric, by its label, in each environment."""
    looks, legend = _looks_and_legend(next(iter(curves.values())), summary)
    several = summary["environment"].nunique() > 1
    each = {(str(name), label): own for label, table in curves.items() for name, own in table.groupby("environment")}
    drawn, panels = drawing.panels([f"{name}: {label}" if several else label for name, label in each], legend)
    for (title, axes), own in zip(panels.items(), each.values(), strict=True):
        drawing.title(axes, title, "")
        drawing.label_training_axes(axes, up="Mean over training episodes")
        _draw_panel(axes, own, "step", looks, [])
    return drawn


def reference_looks(references: Mapping[str, Mapping[str, float]]) -> dict[str, dict[str, Any]]:
    names = dict.fromkeys(name for own in references.values() for name in own)
    dashes = itertools.cycle(_REFERENCE_DASHES)
    return {name: {"color": "0.3", "linestyle": next(dashes), "linewidth": 1.1} for name in names}


def _looks_and_legend(curves: pd.DataFrame, summary: pd.DataFrame) -> tuple[dict[str, Any], dict[str, Line2D]]:
    names = list(dict.fromkeys([*curves["configuration"], *summary["configuration"]]))  # in the order of the sweep
    looks = _looks(names if len(names) <= _MOST_TOLD_APART else _best(summary, len(COLOURS) - 1))
    legend = {name: Line2D([], [], **look) for name, look in looks.items()}
    if len(looks) < len(names):
        legend[f"{len(names) - len(looks)} others, with worse final scores"] = Line2D([], [], **_BACKGROUND)
    return looks, legend


def _best(summary: pd.DataFrame, count: int) -> list[str]:
    places = summary["rank"].astype(float).fillna(len(summary))
    return list(places.groupby(summary["configuration"], sort=False).mean().nsmallest(count).index)


def _looks(configurations: list[str]) -> dict[str, dict[str, Any]]:
    """A colour each while they last. After that, dashes follow the last swept value and colours the rest."""
    others, _, lasts = zip(*(name.rpartition(" ") for name in configurations), strict=True)
    hues, dashes = list(dict.fromkeys(others)), list(dict.fromkeys(lasts))
    if len(dashes) > len(_DASHES):
        others, lasts, hues, dashes = lasts, others, dashes, hues
    if len(configurations) > len(COLOURS) and len(hues) <= len(COLOURS) and len(dashes) <= len(_DASHES):
        places = [(dashes.index(last), hues.index(other)) for other, last in zip(others, lasts, strict=True)]
    else:
        places = [divmod(index, len(COLOURS)) for index in range(len(configurations))]
    return {
        name: {"color": COLOURS[hue], "linestyle": _DASHES[dash % len(_DASHES)]}
        for name, (dash, hue) in zip(configurations, places, strict=True)
    }


def _draw_panel(
    axes: Axes, curves: pd.DataFrame, against: str, looks: dict[str, Any], levels: list[tuple[float, Any]]
) -> None:
    if curves.empty:
        axes.text(0.5, 0.5, "No episode finished", ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    opacity, others = min(0.2, 0.8 / len(looks)), []  # or many bands would merge into one
    for name, curve in curves.groupby("configuration", sort=False):
        x, y = curve[against].to_numpy(), curve["episode_return"].to_numpy()
        if look := looks.get(str(name)):
            axes.plot(x, y, marker="o" if len(curve) < 5 else "", **look)
            band = curve["lowest_seed"].to_numpy(), curve["highest_seed"].to_numpy()
            axes.fill_between(x, *band, color=look["color"], alpha=opacity, linewidth=0)
        else:
            others.append(np.column_stack([x, y]))
    if others:
        axes.add_collection(LineCollection(others, zorder=0, **_BACKGROUND))
    for level, look in levels:
        axes.axhline(level, **look)
    axes.autoscale_view()
    axes.set_xlim(left=0)


def _caption(curves: pd.DataFrame, summary: pd.DataFrame) -> str:
    lines = []
    if not curves.empty:
        fewest, most = curves["seeds"].min(), curves["seeds"].max()
        count = f"{fewest}" if fewest == most else f"{fewest} to {most}"
        lines.append("1 seed" if most == 1 else f"mean of {count} seeds; band: worst to best")
    if missing := [f"{summary[kind].sum()} {kind}" for kind in ("failed", "unfinished") if summary[kind].any()]:
        lines.append(", ".join(missing))
    return "\n".join(lines)
