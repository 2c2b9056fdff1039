"""Writes the report of some sweeps, with the figures that they call for."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from rlsweep.errors import UsageError
from rlsweep.report import aggregate, curve_figures, drawing, page, seed_figure, settings_figures, tables, text
from rlsweep.report.baselines import baseline_results, levels
from rlsweep.report.results import Result, read_results
from rlsweep.store.files import replacing
from rlsweep.store.objective import RETURN, Objective, label_of
from rlsweep.store.sweep import SweepFolder

_FIGURES = "wall_time", "evaluation", "info", "score_by_*", "heat_map", "aggregate"
_OCCASIONAL = [f"{name}.{kind}" for name in _FIGURES for kind in ("png", "pdf")]
_OCCASIONAL += ["trials.csv", "aggregate.csv", "improvement.csv"]
_MOST_READINGS_DRAWN = 9


def write_report(sweeps: Sequence[SweepFolder], folder: Path) -> str:
    """Returns what to tell the user: the summary, any failures, and where the rest is."""
    results, notes = read_results(sweeps)
    if not results:
        raise UsageError(f"{sweeps[0].path} has no runs left to report on. {' '.join(notes[:1])}".strip())
    return write_results(results, notes, {sweep.path.name: sweep.record().command for sweep in sweeps}, folder)


def write_results(
    results: Sequence[Result], notes: list[str], commands: Mapping[str, str], folder: Path, trained: bool = True
) -> str:
    """Unless `trained`, each result has only the row of one evaluation."""
    searched = [result for result in results if result.record.stage == "search"]
    scored = [result for result in results if result.record.stage != "search"] or searched
    summary, curves, across = tables.summary(scored), tables.curves(scored), aggregate.across_environments(scored)
    trials, baselines = tables.summary(searched) if searched else None, baseline_results(scored)
    if trials is not None:
        done = f"The best of {len(trials)} trials, on seeds that the search did not use."
        notes.append("The study has not finished, so its best scores are flattered." if scored is searched else done)
    budgets = {(result.record.environment, result.settings.get("total_steps")) for result in scored}
    if len(budgets) > summary["environment"].nunique():
        notes.append("Configurations are ranked only at the same steps. Set total_steps to compare them.")

    folder.mkdir(parents=True, exist_ok=True)
    table = tables.with_baselines(summary, baselines)
    documents = {"summary.csv": text.as_csv(table), "summary.md": text.as_markdown(table, results, notes)}
    documents |= {"curves.csv": text.as_csv(curves)} if trained else {}
    if trials is not None:
        documents["trials.csv"] = text.as_csv(trials)
    if across:
        documents |= {"aggregate.csv": text.as_csv(across.scores), "improvement.csv": text.as_csv(across.improvements)}

    with drawing.style():
        if trained:
            figures = dict(_training_figures(scored, baselines, curves, summary, bool(searched)))
        else:
            figures = {"scores": seed_figure.figure(scored, summary, levels(baselines, scored[0].objective.metric))}
        swept = list(dict.fromkeys(key for result in results for key in result.record.swept if key != "environment"))
        figures |= settings_figures.figures(summary if trials is None else trials, swept, bool(searched))
        figures |= {"aggregate": aggregate.figure(across)} if across else {}
        for name, figure in figures.items():
            drawing.save(figure, folder / f"{name}.png", folder / f"{name}.pdf")

    if (folder / "index.html").exists():  # an earlier report, which may have called for more
        for path in (path for pattern in _OCCASIONAL for path in folder.glob(pattern)):
            if path.name not in documents and path.stem not in figures:
                path.unlink(missing_ok=True)

    pictures = [folder / f"{name}.png" for name in figures]
    documents["index.html"] = page.page(commands, table, notes, pictures, across, trials, results)
    for name, content in documents.items():
        with replacing(folder / name) as draft:
            draft.write_text(content, "utf-8")
    return f"\n{text.for_terminal(table, results, notes)}\n\nPlot: {pictures[0]}\nReport: {folder / 'index.html'}"


def _training_figures(
    results: Sequence[Result], baselines: Sequence[Result], curves: pd.DataFrame, summary: pd.DataFrame, searched: bool
) -> Iterator[tuple[str, Figure]]:
    on_variant = any(key.startswith("evaluation.kwargs") for result in results for key in result.settings)
    returns = levels(baselines, RETURN)
    if on_variant:  # these lines are not from the task that the curves are from
        returns = {name: {f"{rule}, as evaluated": x for rule, x in own.items()} for name, own in returns.items()}
    yield "rewards", curve_figures.figure(curves, summary, returns)
    if summary["environment"].duplicated().any() and not searched:  # alone, it is the same curve on another scale
        yield "wall_time", curve_figures.figure(curves, summary, returns, "seconds")

    objective = results[0].objective
    if on_variant or baselines or objective != Objective():
        evaluated = tables.curves(results, f"eval/{objective.metric}")
        label = drawing.objective_label([str(objective)], "Evaluation")
        yield "evaluation", curve_figures.figure(evaluated, summary, levels(baselines, objective.metric), label=label)

    logged = {key for result in results for row in result.metrics[-3:] for key in row if key.startswith("train/info/")}
    metrics = sorted(logged, key=lambda key: (not key.endswith(("is_success", objective.metric)), key))
    readings = {
        label_of(key.removeprefix("train/")): tables.curves(results, key) for key in metrics[:_MOST_READINGS_DRAWN]
    }
    if readings := {label: own for label, own in readings.items() if len(own)}:
        yield "info", curve_figures.readings_figure(readings, summary)
