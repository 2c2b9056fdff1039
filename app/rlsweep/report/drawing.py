"""What all figures share."""

import io
import math
import textwrap
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.backends.backend_agg
import matplotlib.backends.backend_pdf  # savefig would import the backends later, when the user is waiting
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from rlsweep.store.files import replacing
from rlsweep.store.objective import Objective

# Okabe and Ito's colours, which stay distinct for colour-blind readers.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000"]

TRAINING_RETURN = "Training episode return"

_STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "font.size": 10,
    "pdf.fonttype": 42,  # publishers refuse the default Type 3
    "text.parse_math": False,  # a dollar in a user's value is a dollar
    "text.usetex": False,
}
_PANELS_ACROSS, _PANEL_WIDTH, _PANEL_HEIGHT = 3, 4.8, 3.4
_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def style() -> Iterator[None]:
    """Draw and save inside this. Matplotlib's settings and fonts are global, and two threads draw."""
    with _ONE_AT_A_TIME, matplotlib.rc_context(_STYLE):
        yield


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, max_lines=3, placeholder="...")


def panels(names: Collection[str], legend: Mapping[str, Artist]) -> tuple[Figure, dict[str, Axes]]:
    """A panel for each name, above one legend."""
    across = 2 if len(names) == 4 else min(len(names), _PANELS_ACROSS)
    down = math.ceil(len(names) / across)
    width = max(_PANEL_WIDTH * across, 6.4 if len(legend) <= len(COLOURS) else 8)
    height = _PANEL_HEIGHT * down * max(1, 0.8 * width / (_PANEL_WIDTH * across))
    labels = [wrapped(name, min(80, int(10 * width))) for name in legend]
    longest = max((len(line) for label in labels for line in label.splitlines()), default=0)
    columns = max(1, min(len(labels), int(width / (0.08 * longest + 0.7))))
    lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    figure = Figure(figsize=(width, height + 0.22 * lines + 0.2), layout="constrained")
    if legend:
        figure.legend(legend.values(), labels, loc="outside lower center", ncols=columns, frameon=False)
    return figure, {name: figure.add_subplot(down, across, index) for index, name in enumerate(names, 1)}


def title(axes: Axes, text: str, caption: str) -> None:
    axes.set_title(wrapped(text, 28), loc="left", fontweight="bold")
    axes.set_title(caption, loc="right", fontsize=8, color="0.35")


def label_training_axes(axes: Axes, across: str = "Agent steps", up: str = TRAINING_RETURN) -> None:
    axes.set(xlabel=across, ylabel=wrapped(up, 40))
    axes.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(6, integer=True))


def objective_label(objectives: Collection[str], which: str = "Final evaluation") -> str:
    (objective, *others) = map(Objective.parse, dict.fromkeys(objectives))
    return (
        f"{which} objective" if others else f"{which} {objective.label}" + " (lower is better)" * (objective.sign < 0)
    )


def save(figure: Figure, *paths: Path) -> None:
    for path in paths:
        quickly: dict[str, Any] = {"pil_kwargs": {"compress_level": 3}} if path.suffix == ".png" else {}
        with replacing(path) as draft:
            figure.savefig(draft, dpi=150, **quickly)
        figure.set_layout_engine("none")  # the layout is done, and takes half the time


def warm_up() -> None:
    """The first figure of a process takes twice as long as the next."""
    with style():
        figure, axes = panels(["a"], {})
        title(axes["a"], "a", "b")
        figure.savefig(io.BytesIO(), format="pdf")
