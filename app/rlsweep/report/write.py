"""Writes the report of some sweeps, with the figures that they call for."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from rlsweep.errors import UsageError
from rlsweep.report import aggregate, curve_figures, drawing, seed_figure, settings_figures, tables, text
from rlsweep.report.baselines import baseline_results, levels
from rlsweep.report.conclusion import conclusions, more_seeds
from rlsweep.report.importance import importance, what_mattered
from rlsweep.report.page import Page
from rlsweep.report.ranking import contests
from rlsweep.report.results import Result, read_results, scored_of
from rlsweep.report.trials import trials_table
from rlsweep.store.files import replacing
from rlsweep.store.objective import RETURN, Objective, label_of
from rlsweep.store.sweep import SweepFolder

_FIGURES = "scores", "wall_time", "evaluation", "info", "score_by_*", "heat_map", "aggregate"
_OCCASIONAL = [f"{name}.{kind}" for name in _FIGURES for kind in ("png", "pdf")]
_OCCASIONAL += ["trials.csv", "importance.csv", "aggregate.csv", "improvement.csv"]
_MOST_READINGS_DRAWN, _MOST_SEEDS_DRAWN = 9, 300


class Report(NamedTuple):
    told: str
    """For the terminal: the conclusion, the summary, any failures, and where the rest is."""
    page: Page

    def __str__(self) -> str:
        return self.told

    def write_page(self) -> None:
        """With the links to MLflow that are known by now."""
        _write(self.page.folder / "index.html", self.page.html())


def _write(path: Path, content: str) -> None:
    with replacing(path) as draft:
        draft.write_text(content, "utf-8")


def write_report(sweeps: Sequence[SweepFolder], folder: Path) -> Report:
    results, notes = read_results(sweeps)
    if not results:
        raise UsageError(f"{sweeps[0].path} has no runs left to report on. {' '.join(notes[:1])}".strip())
    return write_results(results, notes, {sweep.path: sweep.record().command for sweep in sweeps}, folder)


def write_results(
    results: Sequence[Result], notes: list[str], commands: Mapping[Path, str], folder: Path, trained: bool = True
) -> Report:
    """`commands` is by each sweep's folder. Unless `trained`, each result has only the row of one evaluation."""
    searched = [result for result in results if result.record.stage == "search"]
    scored = scored_of(results)
    ranked, curves, baselines = contests(scored), tables.curves(scored), baseline_results(scored)
    ranked = ranked[::-1] if scored == searched else ranked  # the trials that trained furthest first
    summary, across = tables.with_speed(tables.summary(scored, ranked), curves), aggregate.across_environments(ranked)
    trials, answers, advice = trials_table(searched) if searched else None, conclusions(scored, ranked, baselines), []
    swept = list(dict.fromkeys(key for result in results for key in result.record.swept if key != "environment"))
    mattered = None
    if trials is not None:
        mattered = importance(trials, ["algorithm", *(key for key in swept if key in trials)])
        answers.append(what_mattered(mattered))
        done = f"The best of {len(trials)} trials, on seeds that the search did not use."
        notes.append("The study has not finished, so its best scores are flattered." if scored == searched else done)
    elif (
        trained
        and len(commands) == 1
        and all(result.record.over and result.record.status != "interrupted" for result in scored)
    ):
        advice = more_seeds(scored, ranked, os.path.relpath(next(iter(commands))))
    if len(ranked) > len({contest.environment for contest in ranked}):
        notes.append("Configurations are ranked only at the same steps.")

    folder.mkdir(parents=True, exist_ok=True)
    table = tables.with_baselines(summary, baselines)
    documents = {"summary.csv": text.as_csv(table), "summary.tex": text.as_latex(table)}
    documents |= {"summary.md": text.as_markdown(table, results, answers, notes)}
    documents |= {"curves.csv": text.as_csv(curves)} if trained else {}
    if trials is not None:
        documents["trials.csv"] = text.as_csv(trials)
    if mattered is not None:
        documents["importance.csv"] = text.as_csv(mattered)
    if across:
        documents |= {"aggregate.csv": text.as_csv(across.scores), "improvement.csv": text.as_csv(across.improvements)}

    with drawing.style():
        figures = dict(_training_figures(scored, baselines, curves, summary, bool(searched))) if trained else {}
        if not trained or (summary["seeds"].max() > 1 and len(scored) <= _MOST_SEEDS_DRAWN):
            seeds = {"scores": seed_figure.figure(scored, summary, levels(baselines, scored[0].objective.metric))}
            figures = dict(list(figures.items())[:1]) | seeds | figures
        figures |= settings_figures.figures(summary if trials is None else trials, swept, bool(searched))
        figures |= {"aggregate": aggregate.figure(across)} if across else {}
        for name, figure in figures.items():
            drawing.save(figure, folder / f"{name}.png", folder / f"{name}.pdf")

    if (folder / "index.html").exists():  # an earlier report, which may have called for more
        for path in (path for pattern in _OCCASIONAL for path in folder.glob(pattern)):
            if path.name not in documents and path.stem not in figures:
                path.unlink(missing_ok=True)
    for name, content in documents.items():
        _write(folder / name, content)

    pictures, names = [folder / f"{name}.png" for name in figures], {path.name: c for path, c in commands.items()}
    page = Page(folder, names, answers, advice, table, notes, pictures, across, trials, scored, searched)
    told = ["", *answers, *advice, "", text.for_terminal(table, results, notes).rstrip(), ""]
    report = Report("\n".join([*told, f"Plot: {pictures[0]}", f"Report: {folder / 'index.html'}"]), page)
    report.write_page()
    return report


def _training_figures(
    results: Sequence[Result], baselines: Sequence[Result], curves: pd.DataFrame, summary: pd.DataFrame, searched: bool
) -> Iterator[tuple[str, Figure]]:
    on_variant = any(result.on_variant for result in results)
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
