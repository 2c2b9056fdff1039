"""Trains the five source experiments, and draws each beside its published figure in docs/figures/sources.png.

Words pick the experiments to train, and `plot` alone trains none. They take many hours; run it again to carry on.
The curves are kept in sources.csv, so an experiment that is not in runs/ keeps its panel.
"""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.lines import Line2D

import rlsweep
from rlsweep.report import drawing

RUNS, FIGURES = Path("runs"), Path(__file__).resolve().parents[2] / "docs" / "figures"
CURVES = FIGURES / "sources.csv"


class Source(NamedTuple):
    experiment: str
    published: dict[float, float]
    """Returns by agent steps, as the source reports them or as read from its plot."""
    note: str
    overrides: tuple[str, ...] = ()


SOURCES = [
    Source("atari_a2c", {2.2e6: 20}, "published with an earlier network", ("stop.score=18", "stop.every=250000")),
    Source("atari_dqn", {1e7: 97.3}, "published in evaluation"),
    Source("cheetah_ga", {}, "no score is published for this task"),
    Source(
        "liftsim_a2c",
        {1.7e7: -460, 1e8: -220, 2.6e8: -285, 4e8: -130, 8.1e8: -120},
        "",
        ("stop.score=-120", "stop.every=50000000"),
    ),
    Source("economy_async", {1.73e7: 34_800}, "published before the source's last changes"),
]


def sweep_of(source):
    try:
        return rlsweep.open(source.experiment, RUNS)
    except rlsweep.UsageError:
        return None


def train(source):
    anew = f"experiment={source.experiment}", f"name={source.experiment}", "seed=8000", *source.overrides
    if not (sweep := sweep_of(source)) or sweep.runs[0].status != "finished":
        subprocess.run([sys.executable, "-m", "rlsweep", *(("resume", sweep) if sweep else anew)], check=True)


def update_curves():
    curves = dict(list(pd.read_csv(CURVES).groupby("experiment")))
    for source in SOURCES:
        if sweep := sweep_of(source):
            curves[source.experiment] = sweep.curves.assign(experiment=source.experiment)
    table = pd.concat(curves.values())[["experiment", "step", "episode_return"]]
    table.to_csv(CURVES, index=False, float_format="%.6g")
    return curves


def draw(curves):
    sources = {source.experiment: source for source in SOURCES}
    ours, theirs = {"color": drawing.COLOURS[0]}, {"color": drawing.COLOURS[3], "marker": "o", "linestyle": "dotted"}
    with drawing.style():
        legend = {"rlsweep": Line2D([], [], **ours), "published": Line2D([], [], **theirs)}
        figure, panels = drawing.panels(sources, legend)
        for name, source in sources.items():
            drawing.title(panels[name], name, source.note)
            drawing.label_training_axes(panels[name])
            panels[name].plot("step", "episode_return", data=curves[name], **ours)
            panels[name].plot(list(source.published), list(source.published.values()), **theirs)
            panels[name].set_xlim(left=0)
        drawing.save(figure, FIGURES / "sources.png")


if __name__ == "__main__":
    for each in SOURCES:
        if not sys.argv[1:] or any(word in each.experiment for word in sys.argv[1:]):
            train(each)
    draw(update_curves())
