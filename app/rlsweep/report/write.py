"""Writes a sweep's report."""

from collections.abc import Sequence
from pathlib import Path

from rlsweep.report import drawing, figures, tables, text
from rlsweep.store.files import replacing
from rlsweep.store.sweep import SweepFolder


def write_report(sweeps: Sequence[SweepFolder], folder: Path) -> str:
    """Returns what to tell the user: the summary, any failures, and where the plot is."""
    results = [tables.Result.read(run) for sweep in sweeps for run in sweep.runs()]
    summary, curves = tables.summary(results), tables.curves(results)
    folder.mkdir(exist_ok=True)
    documents = {
        "summary.csv": text.as_csv(summary),
        "summary.md": text.as_markdown(summary, results),
        "curves.csv": text.as_csv(curves),
    }
    for name, content in documents.items():
        with replacing(folder / name) as draft:
            draft.write_text(content, "utf-8")
    with drawing.style():
        drawing.save(figures.reward_figure(curves, summary), folder / "rewards.png", folder / "rewards.pdf")
    return f"\n{text.for_terminal(summary, results)}\n\nPlot: {folder / 'rewards.png'}"
