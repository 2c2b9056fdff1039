"""A run's own training plot: groups of consecutive episodes, each as a mean with an error bar."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rlsweep.report import drawing
from rlsweep.store.files import Damaged
from rlsweep.store.run import RunFolder


def episode_groups(episodes: pd.DataFrame, size: int) -> pd.DataFrame:
    """The mean step, mean return and its standard deviation for each `size` episodes. The last group may be smaller."""
    groups = episodes.groupby(np.arange(len(episodes)) // size)
    return pd.DataFrame(
        {"step": groups["step"].mean(), "mean": groups["return"].mean(), "std": groups["return"].std(ddof=0)}
    )


def _draw(run: RunFolder, size: int) -> Figure:
    groups = episode_groups(pd.DataFrame(run.episodes(), columns=["step", "return"]), size)
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.add_subplot()
    drawing.label_training_axes(axes)
    drawing.title(axes, run.record().name, f"groups of {size} episodes, \N{PLUS-MINUS SIGN}1 deviation")
    axes.errorbar(groups["step"], groups["mean"], groups["std"], color=drawing.COLOURS[0], marker=".", elinewidth=0.6)
    axes.set_xlim(left=0)
    return figure


class EpisodePlots:
    """Keeps the plots of runs up to date, for those that ask for one."""

    def __init__(self) -> None:
        self._intervals_drawn: dict[RunFolder, int] = {}
        self._final: set[RunFolder] = set()

    def redraw(self, run: RunFolder) -> None:
        """If the run has crossed another interval, or has ended."""
        if run in self._final:
            return
        try:
            over, wanted = run.record().over, run.config()["episode_plot"]
            if wanted["every"]:
                intervals = max((row["step"] for row in run.metrics()), default=0) // wanted["every"]
                if over or intervals > self._intervals_drawn.get(run, 0):
                    with drawing.style():
                        drawing.save(_draw(run, wanted["episodes"]), run.plot_path)
                    self._intervals_drawn[run] = intervals
            if over or not wanted["every"]:
                self._final.add(run)
        except Damaged:  # which the report says
            self._final.add(run)
