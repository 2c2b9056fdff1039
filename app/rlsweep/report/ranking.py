"""Putting an environment's configurations in order, at the same steps and with their failures."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rlsweep.report.results import Result, by_configuration, grouped
from rlsweep.report.verdicts import Verdict, verdicts
from rlsweep.store.objective import RETURN, STEPS_TO_SCORE, Objective
from rlsweep.store.run import EVAL_RETURN, TRAIN_RETURN

_SLACK = 1.1  # an evaluation comes at the end of the rollout that crosses its step


class Entry(NamedTuple):
    configuration: str
    merits: np.ndarray
    """Of each seed that has ended. More is better."""
    failed: int
    rank: int
    verdict: Verdict


class Contest(NamedTuple):
    """Configurations that can be compared."""

    environment: str
    objective: Objective
    steps: int
    cut_short: bool
    """Whether some trained for longer than that."""
    floor: float
    """The worst merit seen, which is what a seed that failed counts as."""
    entries: list[Entry]
    """The best first. Those without a finished seed are left out."""
    minutes: float | None = None
    """In place of `steps`, if all had the same `stop.minutes`, and it ended some."""


def contests(results: Sequence[Result]) -> list[Contest]:
    found = []
    for rivals in grouped(results, lambda result: (result.record.environment, result.objective)).values():
        finished = [result for result in rivals if result.finished]
        budget = min((result.budget for result in finished), default=0)
        on_purpose = any("total_steps" in result.record.swept or result.record.pause_at for result in rivals)
        if len({result.goal for result in rivals}) == 1 and any(result.at_goal for result in finished):
            found.append(_race(rivals))
        elif not on_purpose and not any(math.isnan(_merit_at(result, budget)) for result in finished):
            found.append(_contest(rivals, budget))
        else:
            found += [_contest(own, steps) for steps, own in sorted(grouped(rivals, lambda r: r.budget).items())]
    return [contest for contest in found if contest.entries]


def _merit_at(result: Result, steps: int) -> float:
    """NaN if it was not evaluated then."""
    if result.budget == steps or (result.metrics[-1]["step"] < steps and result.trained):
        return result.merit
    row = next((row for row in result.metrics if row["step"] >= steps and EVAL_RETURN in row), None)
    on_time = row and (steps in result.record.compared_at or row["step"] <= _SLACK * steps) and len(result.metrics) > 1
    return result.objective.sign * result.objective.value(row, "eval/") if row and on_time else math.nan


def _floor(results: Sequence[Result]) -> float:
    """The start of training stands for an untrained agent."""
    (metric, sign), seen = results[0].objective, []
    for result in results:
        seen += [*result.series(TRAIN_RETURN if metric == RETURN else f"train/{metric}")[0, :1]] * (
            not result.on_variant
        )
        seen += [*result.series(f"eval/{metric}")[0]] * result.finished
    return min((sign * value for value in seen), default=0.0)


def _contest(results: Sequence[Result], steps: int) -> Contest:
    finished = [result for result in results if result.finished]
    floor, limits = _floor(finished or results), {result.settings.get("stop.minutes") for result in results}
    entries = _entries(results, lambda result: _merit_at(result, steps), floor)
    cut_short = any(result.budget > steps for result in finished)
    timed = len(limits) == 1 and any(result.metrics[-1]["step"] < steps for result in finished) and limits.pop()
    minutes = float(timed) if timed else None
    return Contest(results[0].record.environment, results[0].objective, steps, cut_short, floor, entries, minutes)


def _race(results: Sequence[Result]) -> Contest:
    """Runs that stop at one score end alike, so their steps decide. Never getting there counts as twice the most."""
    most = max(result.metrics[-1]["step"] for result in results if result.finished)
    entries = _entries(results, lambda result: -row["step"] if (row := result.at_goal) else -2 * most, -2 * most)
    return Contest(results[0].record.environment, STEPS_TO_SCORE, most, False, -2 * most, entries)


def _entries(results: Sequence[Result], merit_of: Callable[[Result], float], floor: float) -> list[Entry]:
    scored = []
    for (_, name), seeds in by_configuration(results).items():
        if merits := [float(merit_of(result)) for result in seeds if result.finished]:
            failed = sum(result.record.status == "failed" for result in seeds)
            scored.append((name, np.array(merits + [min(floor, *merits)] * failed), failed))
    scored.sort(key=lambda each: (-each[1].mean(), each[2]))
    places = [(merits.mean(), -failed) for _, merits, failed in scored]
    said = verdicts([merits for _, merits, _ in scored]) if scored else []
    return [
        Entry(*each, 1 + places.index(place), verdict)
        for each, place, verdict in zip(scored, places, said, strict=True)
    ]
