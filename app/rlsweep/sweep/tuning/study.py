"""The course of a study. The run folders are its only storage, so it carries on from them after any stop."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from rlsweep import digits
from rlsweep.config.compose import PlannedRun
from rlsweep.config.experiment_file import as_experiment
from rlsweep.config.planner import Planner
from rlsweep.config.search_space import Point
from rlsweep.report.results import Result
from rlsweep.report.trials import Standing, merits_at, standings
from rlsweep.store.files import replacing
from rlsweep.store.run import RunFolder
from rlsweep.store.sweep import SweepFolder
from rlsweep.sweep.dispatch import train_runs
from rlsweep.sweep.session import sweep_session
from rlsweep.sweep.tuning import halving
from rlsweep.sweep.tuning.budget import Budget, TimedBudget
from rlsweep.sweep.tuning.proposals import propose
from rlsweep.sweep.tuning.settings import StudySettings
from rlsweep.sweep.tuning.trials import DEFAULTS, Trials


def tune(
    master: DictConfig, defaults: Sequence[str], typed: Sequence[str], loader: Any, settings: StudySettings
) -> None:
    started, planner = time.monotonic(), Planner(master, loader)
    trials = Trials(planner, planner.in_effect(defaults, typed), settings.add_ranges)
    budget = TimedBudget(trials, settings, started) if settings.minutes else Budget(trials, settings)
    study = _Study(trials, budget, settings)
    identity = trials.example, repr([settings, trials.space.distributions, trials.space.seeds])
    folder, launch_dir = Path(master.hydra.sweep.dir), Path(master.hydra.runtime.cwd)
    with sweep_session(folder, study.next_batch([], 0), launch_dir, identity) as sweep:
        study.run(sweep)


class _Study:
    def __init__(self, trials: Trials, budget: Budget, settings: StudySettings) -> None:
        self._trials, self._budget, self._settings = trials, budget, settings
        self._read: dict[RunFolder, Result] = {}

    def run(self, sweep: SweepFolder) -> None:
        self._sweep = sweep
        self._keep_stored_sizes()
        _say(self._introduction())
        if not any(record.stage == "retest" for record in sweep.records().values()):
            self._search()
            self._add(self._finalists())
        train_runs(sweep.runs(), deadline=self._budget.deadline)
        if _unended(sweep.runs()):
            _say("The minutes ran out, as runs were slower than at first.")
        else:
            self._name_the_winner()

    def _keep_stored_sizes(self) -> None:
        """Those of a study that is continued, as this command may have timed its runs otherwise."""
        if first := self._results("search")[:1]:
            self._budget.total_steps = max(first[0].record.compared_at, default=self._budget.total_steps)
            self._budget.seeds = len({result.record.seed for result in self._results("search")})

    def _introduction(self) -> str:
        budget, names = self._budget, (key.removeprefix("algorithm.") for key in self._trials.space.distributions)
        *early, last = (f"{steps:,}" for steps in budget.rungs)
        text = f"Tuning {', '.join(names)}. A trial trains for {last} steps on {budget.seeds} seed" + "s" * (
            budget.seeds > 1
        )
        return text + (f", if it is in the best third at {' and '.join(early)}." if early else ".")

    def _results(self, stage: str) -> list[Result]:
        for run, record in self._sweep.records().items():
            if (run not in self._read or self._read[run].record != record) and not run.damage():
                self._read[run] = Result.read(run)
        return [result for result in self._read.values() if result.record.stage == stage]

    def _ranked(self, results: Sequence[Result]) -> list[tuple[Point, Standing]]:
        points = {result.record.configuration: self._trials.point_of(result.record) for result in results}
        return [(points[name], standing) for name, standing in standings(results).items()]

    def _seeds(self) -> list[int]:
        first, listed = self._trials.example.job.seed, self._trials.space.seeds
        return [int(line.partition("=")[2]) for line in listed] or list(range(first, first + self._budget.seeds))

    def next_batch(self, results: Sequence[Result], runs_so_far: int) -> list[PlannedRun]:
        """It is empty once the trials, the time or the points of the space have run out."""
        budget, tried = self._budget, self._ranked(results)
        count = budget.new_trials(min(self._settings.batch, budget.most_trials - len(tried)), runs_so_far)
        if count <= 0 or not (points := propose(self._trials, tried, count, self._settings)):
            return []
        batch = 1 + max((result.record.batch for result in results), default=0)
        facts = {"stage": "search", "batch": batch, "compared_at": budget.rungs, "pause_at": budget.rungs[0]}
        runs = self._trials.plan(points, self._seeds(), budget.overrides(searching=True), runs_so_far)
        return [run.with_record(**facts) for run in runs]

    def _search(self) -> None:
        while results := self._results("search"):
            self._halve(max(result.record.batch for result in results))
            ranked = self._ranked(results := self._results("search"))
            (_, best), sign = ranked[0], results[0].objective.sign
            has_score = best.rung > 0 and results[0].goal is None
            _say(f"{len(ranked)} trials done" + f"; best so far {digits.shown(sign * best.merit)}" * has_score)
            if not self._add(self.next_batch(results, len(self._sweep.runs()))):
                return

    def _halve(self, batch: int) -> None:
        """From its first rung, where what has been done already takes no time."""

        def results() -> list[Result]:
            return [result for result in self._results("search") if result.record.batch == batch]

        for rung, steps in enumerate(rungs := self._budget.rungs):
            if rung:
                self._promote(results(), rung)
            waiting = [result.folder for result in results() if not result.record.over and result.budget <= steps]
            train_runs(waiting, deadline=self._budget.end_of_search)
            self._budget.note(waiting, rung)
            for run in _unended(waiting):
                run.end("interrupted")
                run.update(abandoned=True)
        for result in results():
            if result.budget < rungs[-1] and not self._trials.example.job.keep_replay:
                result.folder.drop_replay()

    def _promote(self, results: Sequence[Result], rung: int) -> None:
        before, steps = self._budget.rungs[rung - 1 : rung + 1]
        best = halving.survivors(merits_at(results, before))
        begun = {result.record.configuration for result in results if result.budget > before}
        chosen = begun.union(best[: self._budget.promoted(len(best), rung, len(self._read))])
        for result in results:
            if (
                result.record.configuration in chosen
                and result.finished
                and result.budget < steps
                and _is_whole(result)
            ):
                result.folder.update(pause_at=steps, status="pending", ended=None)

    def _finalists(self) -> list[PlannedRun]:
        ranked = self._ranked(self._results("search"))
        if not (scored := [point for point, standing in ranked if standing.rung]):
            return []
        best = [point for point in scored if point != DEFAULTS][: self._budget.finalists(len(self._read))]
        points = [*best, *[DEFAULTS] * (DEFAULTS in scored)]
        first, count = 1 + max(self._seeds()), self._settings.final_seeds
        _say(f"Training the best {len(best)}{' and the defaults' * (DEFAULTS in scored)} again on {count} new seeds")
        number = len(self._sweep.planned_runs())
        lines = [*self._budget.overrides(searching=False), *self._budget.last_call(len(points), number)]
        return [
            run.with_record(stage="retest")
            for run in self._trials.plan(points, range(first, first + count), lines, number)
        ]

    def _add(self, runs: Sequence[PlannedRun]) -> list[RunFolder]:
        self._sweep.keep_initial(run.initial for run in runs)
        return self._sweep.add([(run.record, run.config) for run in runs])

    def _name_the_winner(self) -> None:
        results = self._results("retest")
        for name in list(merits_at(results, self._budget.total_steps))[:1]:
            point = self._trials.point_of(next(each.record for each in results if each.record.configuration == name))
            seed = 1 + max(result.record.seed for result in results)
            (winner,) = self._trials.plan([point], [seed], [f"total_steps={self._budget.total_steps}"])
            path = self._sweep.report_path / "experiment" / "winner.yaml"
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as draft:
                draft.write_text(as_experiment(winner), "utf-8")
            print(
                f"\nTo train the winner: rlsweep --config-dir {self._sweep.report_path} experiment=winner seed={seed}"
            )


def _is_whole(result: Result) -> bool:
    return "algorithm.replay_size" not in result.settings or result.folder.has_replay


def _unended(runs: Sequence[RunFolder]) -> list[RunFolder]:
    return [run for run in runs if not (run.damage() or run.record().over)]


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
