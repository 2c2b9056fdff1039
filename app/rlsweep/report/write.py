"""Writes a sweep's report."""

import matplotlib
import matplotlib.backends.backend_agg
import matplotlib.backends.backend_pdf  # savefig would import the backends later, when the user is waiting

from rlsweep.report import figures, tables, text
from rlsweep.store.files import replacing
from rlsweep.store.sweep import SweepFolder


def write_report(sweep: SweepFolder) -> str:
    """Returns what to tell the user: the summary, any failures, and where the plot is."""
    results = [tables.Result.read(run) for run in sweep.runs()]
    summary, curves = tables.summary(results), tables.curves(results)
    folder = sweep.report_path
    folder.mkdir(exist_ok=True)
    documents = {
        "summary.csv": text.as_csv(summary),
        "summary.md": text.as_markdown(summary, results),
        "curves.csv": text.as_csv(curves),
    }
    for name, content in documents.items():
        with replacing(folder / name) as draft:
            draft.write_text(content, "utf-8")
    figure = figures.reward_figure(curves, summary)
    with matplotlib.rc_context(figures.STYLE):
        for name in ("rewards.png", "rewards.pdf"):
            with replacing(folder / name) as draft:
                figure.savefig(draft, dpi=150)
            figure.set_layout_engine("none")  # the layout is done, and takes half the time
    return f"\n{text.for_terminal(summary, results)}\n\nPlot: {folder / 'rewards.png'}"
