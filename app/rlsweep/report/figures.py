"""The reward plot."""

import math
import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rlsweep.report.drawing import COLOURS, label_axes

_DASHES = ["solid", "dashed", "dotted", "dashdot"]
_PANELS_ACROSS, _PANEL_WIDTH, _PANEL_HEIGHT = 3, 4.8, 3.4


def reward_figure(curves: pd.DataFrame, summary: pd.DataFrame) -> Figure:
    """A panel for each environment and a line for each configuration, which looks the same in every panel."""
    environments, configurations = summary["environment"].unique(), summary["configuration"].unique()
    looks = _looks(list(configurations))
    across = min(len(environments), _PANELS_ACROSS)
    down = math.ceil(len(environments) / across)
    width = max(_PANEL_WIDTH * across, 6.4 if len(configurations) <= len(COLOURS) else 9.6)
    height = _PANEL_HEIGHT * down * max(1, 0.8 * width / (_PANEL_WIDTH * across))
    labels = [textwrap.fill(name, 70) for name in configurations]
    longest = max(len(line) for label in labels for line in label.splitlines())
    legend_columns = max(1, min(len(labels), int(width / (0.08 * longest + 0.7))))
    legend_lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / legend_columns)

    figure = Figure(figsize=(width, height + 0.22 * legend_lines + 0.2), layout="constrained")
    for index, environment in enumerate(environments):
        axes = figure.add_subplot(down, across, index + 1)
        own_curves, own_summary = (table[table["environment"] == environment] for table in (curves, summary))
        label_axes(axes, environment, _caption(own_curves, own_summary))
        _draw_panel(axes, own_curves, looks)
    handles = [Line2D([], [], **look) for look in looks.values()]
    figure.legend(handles, labels, loc="outside lower center", ncols=legend_columns, frameon=False)
    return figure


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


def _draw_panel(axes: Axes, curves: pd.DataFrame, looks: dict[str, Any]) -> None:
    if curves.empty:
        axes.text(0.5, 0.5, "No episode finished", ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    opacity = min(0.2, 0.8 / curves["configuration"].nunique())  # or many bands would merge into one
    for name, curve in curves.groupby("configuration", sort=False):
        look, steps = looks[str(name)], curve["step"].to_numpy()
        axes.plot(steps, curve["episode_return"].to_numpy(), marker="o" if len(curve) < 5 else "", **look)
        band = curve["ci_low"].to_numpy(), curve["ci_high"].to_numpy()
        axes.fill_between(steps, *band, color=look["color"], alpha=opacity, linewidth=0)
    # With two or three seeds a band can be many times the range of the curves, and would flatten them.
    low, high = np.min(curves["episode_return"]), np.max(curves["episode_return"])
    bottom, top = axes.get_ylim()
    if high > low:
        axes.set_ylim(max(bottom, low - 0.3 * (high - low)), min(top, high + 0.3 * (high - low)))
    axes.set_xlim(left=0)


def _caption(curves: pd.DataFrame, summary: pd.DataFrame) -> str:
    lines = []
    if not curves.empty:
        fewest, most = curves["seeds"].min(), curves["seeds"].max()
        count = f"{fewest}" if fewest == most else f"{fewest} to {most}"
        lines.append("1 seed" if most == 1 else f"mean of {count} seeds, 95% band")
    if missing := [f"{summary[kind].sum()} {kind}" for kind in ("failed", "unfinished") if summary[kind].any()]:
        lines.append(", ".join(missing))
    return "\n".join(lines)
