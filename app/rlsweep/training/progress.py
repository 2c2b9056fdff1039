"""Showing how the groups are getting on: bars on a terminal, and plain lines anywhere else."""

import time
from dataclasses import dataclass, field
from datetime import timedelta
from typing import ClassVar

import rich.progress
from rich.console import Console
from rich.table import Column

from rlsweep import digits
from rlsweep.training.job import Progress

_LINE_SECONDS = 10


@dataclass
class Row:
    """One group in training."""

    label: str
    runs: int
    total_steps: int
    task: rich.progress.TaskID
    first: tuple[float, int] | None = None  # the time and step of the first report, which leaves out start-up
    printed: float = field(default_factory=time.monotonic)
    text: str = "starting"


class Display:
    columns: ClassVar[int | None] = None
    """If set, the output is passed on to somewhere that can draw one line of this width again, as a notebook can."""

    def __init__(self, runs: int, bars: bool, quiet: bool = False) -> None:
        self._runs, self._ended, self._drawn = runs, 0, 0
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True, quiet=quiet)
        self._plain = not (bars and self._console.is_interactive)
        self._bars = rich.progress.Progress(
            rich.progress.TextColumn(
                "{task.description}", markup=False, table_column=Column(max_width=48, no_wrap=True)
            ),
            rich.progress.BarColumn(bar_width=None),
            rich.progress.TextColumn("{task.fields[text]}", markup=False),
            console=self._console,
            disable=self._plain,
            transient=True,
            refresh_per_second=4,
        )
        self._overall = self._bars.add_task("sweep", total=runs, text=f"0/{runs} runs", visible=runs > 1)

    def __enter__(self) -> Display:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._plain:
            self._bars.stop()

    def _redraw(self, text: str) -> None:
        if self.columns and (text or self._drawn) and not self._console.quiet:
            self._console.file.write(f"\r{text[: self.columns]:{self._drawn}}" + "\r" * (not text))
            self._drawn = len(text[: self.columns])

    def say(self, text: str) -> None:
        self._redraw("")
        self._console.print(text)

    def begin(self, label: str, runs: int, total_steps: int) -> Row:
        label = f"{label} x{runs}" if runs > 1 else label
        return Row(label, runs, total_steps, self._bars.add_task(label, total=total_steps, text="starting"))

    def update(self, row: Row, progress: Progress) -> None:
        now = time.monotonic()
        row.first = row.first or (now, progress.step)
        parts = [f"{_short(progress.step)}/{_short(row.total_steps)} steps"]
        if progress.mean_return is not None:
            parts.append(f"return {digits.shown(progress.mean_return)}")
        if progress.step > row.first[1] and now - row.first[0] > 0.1:
            speed = (progress.step - row.first[1]) / (now - row.first[0])
            parts.append(f"{_short(speed * row.runs)}/s")
            if progress.step < row.total_steps:
                parts.append(f"{timedelta(seconds=round((row.total_steps - progress.step) / speed))} left")
        row.text = "  ".join(parts)
        self._bars.update(row.task, completed=progress.step, text=row.text)
        if self._plain and self.columns:
            self._redraw(f"[{self._ended}/{self._runs}] {row.label}: {row.text}")
        elif self._plain and now - row.printed > _LINE_SECONDS:
            row.printed = now
            self.say(f"{row.label}: {row.text}")

    def end(self, row: Row, runs_ended: int, remark: str = "") -> None:
        self._ended += runs_ended
        self._bars.remove_task(row.task)
        self._bars.update(self._overall, completed=self._ended, text=f"{self._ended}/{self._runs} runs")
        self.say(f"[{self._ended}/{self._runs}] {row.label}: {remark or row.text}")


def _short(number: float) -> str:
    rounded = float(f"{number:.3g}")
    return f"{rounded / 1e6:g}M" if rounded >= 1e6 else f"{rounded / 1e3:g}k" if rounded >= 1e3 else f"{rounded:g}"
