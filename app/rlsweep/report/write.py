"""Writes the report of some sweeps, with the figures that they call for."""

from collections.abc import Sequence
from pathlib import Path

from rlsweep.errors import UsageError
from rlsweep.report import aggregate, curve_figures, drawing, page, settings_figures, tables, text
from rlsweep.report.results import read_results
from rlsweep.store.files import replacing
from rlsweep.store.sweep import SweepFolder

_OCCASIONAL = [
    f"{name}.{kind}" for name in ("wall_time", "score_by_*", "heat_map", "aggregate") for kind in ("png", "pdf")
]
_OCCASIONAL += ["trials.csv", "aggregate.csv", "improvement.csv"]


def write_report(sweeps: Sequence[SweepFolder], folder: Path) -> str:
    """Returns what to tell the user: the summary, any failures, and where the rest is."""
    results, notes = read_results(sweeps)
    if not results:
        raise UsageError(f"{sweeps[0].path} has no runs left to report on.")
    searched = [result for result in results if result.record.stage == "search"]
    scored = [result for result in results if result.record.stage != "search"] or searched
    summary, curves, across = tables.summary(scored), tables.curves(scored), aggregate.across_environments(scored)
    trials = tables.summary(searched) if searched else None
    if trials is not None:
        done = f"The best of {len(trials)} trials, on seeds that the search did not use."
        notes.append("The study has not finished, so its best scores are flattered." if scored is searched else done)
    budgets = {(result.record.environment, result.settings.get("total_steps")) for result in scored}
    if len(budgets) > summary["environment"].nunique():
        notes.append("Configurations are ranked only at the same steps. Set total_steps to compare them.")

    folder.mkdir(parents=True, exist_ok=True)
    documents = {"summary.csv": text.as_csv(summary), "curves.csv": text.as_csv(curves)}
    documents |= {"summary.md": text.as_markdown(summary, results, notes)}
    if trials is not None:
        documents["trials.csv"] = text.as_csv(trials)
    if across:
        documents |= {"aggregate.csv": text.as_csv(across.scores), "improvement.csv": text.as_csv(across.improvements)}

    with drawing.style():
        references = tables.references(scored)
        figures = {"rewards": curve_figures.figure(curves, summary, references)}
        if summary["environment"].duplicated().any() and not searched:  # alone, it is the same curve on another scale
            figures["wall_time"] = curve_figures.figure(curves, summary, references, "seconds")
        swept = list(dict.fromkeys(key for result in results for key in result.record.swept if key != "environment"))
        figures |= settings_figures.figures(summary if trials is None else trials, swept, bool(searched))
        figures |= {"aggregate": aggregate.figure(across)} if across else {}
        for name, figure in figures.items():
            drawing.save(figure, folder / f"{name}.png", folder / f"{name}.pdf")

    if (folder / "index.html").exists():  # an earlier report, which may have called for more
        for path in (path for pattern in _OCCASIONAL for path in folder.glob(pattern)):
            if path.name not in documents and path.stem not in figures:
                path.unlink(missing_ok=True)

    commands = {sweep.path.name: sweep.record().command for sweep in sweeps}
    pictures = [folder / f"{name}.png" for name in figures]
    documents["index.html"] = page.page(commands, summary, notes, pictures, across, trials, results)
    for name, content in documents.items():
        with replacing(folder / name) as draft:
            draft.write_text(content, "utf-8")
    return f"\n{text.for_terminal(summary, results, notes)}\n\nPlot: {pictures[0]}\nReport: {folder / 'index.html'}"
