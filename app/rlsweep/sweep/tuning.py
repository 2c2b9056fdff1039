"""A tuning study. Optuna proposes batches of trials, each trains as a sweep would, and the best are tested again.

The run folders are the study's only storage: the search is rebuilt from them for each batch, and so after a stop.
"""

import dataclasses
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from hydra.core.override_parser.types import Override
from omegaconf import DictConfig

from rlsweep.config.compose import PlannedRun
from rlsweep.config.experiment_file import as_experiment
from rlsweep.config.planner import Planner
from rlsweep.config.search_space import SearchSpace
from rlsweep.report.ranking import contests
from rlsweep.report.results import Result
from rlsweep.settings import Count, Natural
from rlsweep.store.files import replacing
from rlsweep.store.run import RunFolder
from rlsweep.store.sweep import SweepFolder
from rlsweep.sweep.dispatch import train_runs
from rlsweep.sweep.session import sweep_session

import optuna  # isort: skip  (the search space has said how to install it)

Point = dict[str, str]
Stage = Literal["search", "retest"]

_ATTEMPTS = 20  # for each trial, at finding a point that has not been tried


@dataclass(frozen=True)
class StudySettings:
    trials: Count
    batch: Count
    seeds: Count
    finalists: Count
    final_seeds: Count
    sampler_seed: Natural


def tune(
    master: DictConfig, defaults: Sequence[str], typed: Sequence[str], loader: Any, settings: StudySettings
) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    planner = Planner(master, loader)
    study = _Study(planner, planner.in_effect(defaults, typed), settings, master.seed)
    study.check_extremes()
    first = study.plan(study.ask([]), "search")
    identity = repr([settings, study.space.distributions])
    with sweep_session(Path(master.hydra.sweep.dir), first, Path(master.hydra.runtime.cwd), identity) as sweep:
        train_runs(sweep.runs())
        while not study.scores(sweep, "retest") and (points := study.ask(tried := study.scores(sweep, "search"))):
            _say_best(tried, settings.trials, first[0].job.objective.sign)
            train_runs(_add(sweep, study.plan(points, "search", len(sweep.planned_runs()))))
        if not study.scores(sweep, "retest") and (
            finalists := _best(study.scores(sweep, "search"), settings.finalists)
        ):
            print(f"Training the best {len(finalists)} again on {settings.final_seeds} new seeds", file=sys.stderr)
            train_runs(_add(sweep, study.plan(finalists, "retest", len(sweep.planned_runs()))))
        for winner in _best(study.scores(sweep, "retest"), 1):
            path = sweep.report_path / "experiment" / "winner.yaml"
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as draft:
                draft.write_text(as_experiment(study.plan([winner], "retest")[0]), "utf-8")
            chosen = f"experiment=winner seed={1 + max(record.seed for record in sweep.records().values())}"
            print(f"\nTo train the winner: rlsweep --config-dir {sweep.report_path} {chosen}")


def _add(sweep: SweepFolder, runs: Sequence[PlannedRun]) -> list[RunFolder]:
    sweep.keep_initial(run.initial for run in runs)
    return sweep.add([(run.record, run.config) for run in runs])


def _best(scores: Sequence[tuple[Point, float | None]], count: int) -> list[Point]:
    scored = [(point, score) for point, score in scores if score is not None]
    return [point for point, _ in sorted(scored, key=lambda pair: -pair[1])[:count]]


def _say_best(scores: Sequence[tuple[Point, float | None]], trials: int, sign: int) -> None:
    best = max((score for _, score in scores if score is not None), default=None)
    print(
        f"{len(scores)} of {trials} trials done" + ("" if best is None else f"; best so far {sign * best:.6g}"),
        file=sys.stderr,
    )


class _Study:
    def __init__(
        self, planner: Planner, overrides: Sequence[Override], settings: StudySettings, first_seed: int
    ) -> None:
        self._planner, self._settings = planner, settings
        self.space = SearchSpace(overrides)
        searched = self.space.seeds or [f"seed={first_seed + index}" for index in range(settings.seeds)]
        fresh = 1 + max(run.job.seed for run in self._plan([self._corner(0)], searched))
        self._seeds = {"search": searched, "retest": [f"seed={fresh + index}" for index in range(settings.final_seeds)]}

    def _corner(self, index: int) -> Point:
        """Each setting's value of that index among its choices, or among its two bounds."""
        distributions: dict[str, Any] = self.space.distributions
        ends = {key: getattr(each, "choices", None) or (each.low, each.high) for key, each in distributions.items()}
        return self.space.point({key: values[index % len(values)] for key, values in ends.items()})

    def check_extremes(self) -> None:
        """So that a value out of range is refused at the start, and not in some later batch."""
        most = max(len(getattr(each, "choices", range(2))) for each in self.space.distributions.values())
        corners = [self._plan([self._corner(index)], self._seeds["search"][:1])[0] for index in range(most)]
        self._planner.refuse_unused(corners)

    def _plan(self, points: Sequence[Point], seeds: Sequence[str], first_number: int = 0) -> list[PlannedRun]:
        swept = [[*self.space.overrides(point), seed] for point in points for seed in seeds]
        return self._planner.plan((([*self.space.fixed, *lines], lines) for lines in swept), first_number)

    def plan(self, points: Sequence[Point], stage: Stage, first_number: int = 0) -> list[PlannedRun]:
        runs = self._plan(points, self._seeds[stage], first_number)
        return [dataclasses.replace(run, record=dataclasses.replace(run.record, stage=stage)) for run in runs]

    def scores(self, sweep: SweepFolder, stage: Stage) -> list[tuple[Point, float | None]]:
        """Each trial's mean merit, as the report ranks it, or None if no seed finished."""
        records = {run: record for run, record in sweep.records().items() if record.stage == stage}
        results = [Result.read(run) for run in records if not run.damage()]
        means = {entry.configuration: entry.merits.mean() for each in contests(results) for entry in each.entries}
        trials = {record.configuration: {"algorithm": record.algorithm} | record.swept for record in records.values()}
        return [({key: own[key] for key in self.space.distributions}, means.get(name)) for name, own in trials.items()]

    def ask(self, scores: Sequence[tuple[Point, float | None]]) -> list[Point]:
        """The next batch. It is empty once the trials, or the points of the space, have run out."""
        settings, space = self._settings, self.space
        seed = (1_000_003 * settings.sampler_seed + len(scores)) % 2**32
        sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True)
        search = optuna.create_study(direction="maximize", sampler=sampler)
        failure = min((score for _, score in scores if score is not None), default=0)
        failure -= abs(failure) or 1  # a region to keep away from
        for point, score in scores:
            value = failure if score is None else score
            search.add_trial(
                optuna.create_trial(params=space.values(point), distributions=space.distributions, value=value)
            )
        wanted, points = min(settings.batch, settings.trials - len(scores)), [point for point, _ in scores]
        for attempt in range(_ATTEMPTS * wanted):
            if attempt == 2 * wanted:  # it keeps proposing what has been tried
                search.sampler = optuna.samplers.RandomSampler(seed)
            if (point := space.point(search.ask(space.distributions).params)) not in points:
                points.append(point)
            if len(points) == len(scores) + wanted:
                break
        return points[len(scores) :]
