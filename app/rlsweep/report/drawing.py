"""What all figures share."""

import textwrap
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.backends.backend_agg
import matplotlib.backends.backend_pdf  # savefig would import the backends later, when the user is waiting
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from rlsweep.store.files import replacing

# Okabe and Ito's colours, which stay distinct for colour-blind readers.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000"]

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
_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def style() -> Iterator[None]:
    """Draw and save inside this. Matplotlib's settings and fonts are global, and two threads draw."""
    with _ONE_AT_A_TIME, matplotlib.rc_context(_STYLE):
        yield


def label_axes(axes: Axes, title: str, caption: str) -> None:
    """For training return against steps."""
    axes.set(xlabel="Agent steps", ylabel="Training episode return")
    axes.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(6, integer=True))
    axes.set_title(textwrap.fill(title, 28), loc="left", fontweight="bold")
    axes.set_title(caption, loc="right", fontsize=8, color="0.35")


def save(figure: Figure, *paths: Path) -> None:
    for path in paths:
        with replacing(path) as draft:
            figure.savefig(draft, dpi=150)
        figure.set_layout_engine("none")  # the layout is done, and takes half the time
