"""Reading runs for a report, labelled so that only runs with the same settings ever count as seeds of one another."""

import dataclasses
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlsweep.errors import UsageError
from rlsweep.store.added_settings import learned_settings
from rlsweep.store.objective import LENGTH, RETURN, Objective
from rlsweep.store.run import EVAL_RETURN, RunFolder, RunRecord
from rlsweep.store.sweep import SweepFolder, changed_code


@dataclass(frozen=True)
class Result:
    folder: RunFolder
    record: RunRecord
    settings: dict[str, str]
    metrics: list[dict[str, Any]]
    objective: Objective
    trained: bool = True
    """If not, its metrics are only the row of a later evaluation."""

    @classmethod
    def read(cls, folder: RunFolder) -> Result:
        record, config, metrics = folder.read()
        settings = learned_settings(config)
        return cls(folder, record, settings, metrics, Objective.parse(settings["evaluation.objective"]))

    @property
    def finished(self) -> bool:
        return self.record.status == "finished"

    @property
    def budget(self) -> int:
        return self.record.pause_at or int(self.settings.get("total_steps", 0))

    @property
    def on_variant(self) -> bool:
        """Whether it is evaluated on another task than it trains on."""
        return any(key.startswith("evaluation.kwargs") for key in self.settings)

    @property
    def score(self) -> float:
        """Of the final policy of a finished run."""
        return self.metrics[-1][EVAL_RETURN]

    @property
    def value(self) -> float:
        """Of its objective."""
        return self.objective.value(self.metrics[-1], "eval/")

    @property
    def merit(self) -> float:
        """The same, signed so that more is better."""
        return self.objective.sign * self.value

    @property
    def goal(self) -> float | None:
        return float(self.settings["stop.score"]) if "stop.score" in self.settings and self.trained else None

    @property
    def at_goal(self) -> dict[str, Any] | None:
        """The first row of metrics that reached it."""
        rows = (row for row in self.metrics if EVAL_RETURN in row and self.objective.reaches(self.goal, row))
        return next(rows, None) if self.goal is not None else None

    @property
    def readings(self) -> dict[str, float]:
        """The environment's own metrics, in the final evaluation."""
        own = {key.removeprefix("eval/"): x for key, x in self.metrics[-1].items() if key.startswith("eval/")}
        return {name: x for name, x in own.items() if name not in (RETURN, LENGTH, "capped_episodes")}

    def as_at(self, steps: int) -> Result:
        """As it was at its first evaluation from those steps on, whatever became of it later."""
        rows = (index for index, row in enumerate(self.metrics) if row["step"] >= steps and EVAL_RETURN in row)
        end = next(rows, None)
        record = dataclasses.replace(
            self.record, pause_at=steps, status=self.record.status if end is None else "finished"
        )
        return dataclasses.replace(
            self, record=record, metrics=self.metrics if end is None else self.metrics[: end + 1]
        )

    def series(self, *names: str) -> np.ndarray:
        """[names, points], from the rows that have the last of them."""
        return (
            np.array([[row[name] for name in names] for row in self.metrics if names[-1] in row])
            .reshape(-1, len(names))
            .T
        )


def grouped[Key: Hashable](results: Sequence[Result], key: Callable[[Result], Key]) -> dict[Key, list[Result]]:
    groups: dict[Key, list[Result]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups


def by_configuration(results: Sequence[Result]) -> dict[tuple[str, str], list[Result]]:
    """In the order of the sweep, with each environment's configurations together."""
    ordered = [result for own in grouped(results, lambda result: result.record.environment).values() for result in own]
    return grouped(ordered, lambda result: (result.record.environment, result.record.configuration))


def scored_of(results: Sequence[Result]) -> list[Result]:
    """Of a study, the runs on new seeds, or the search until one of those has ended."""
    searched = [result for result in results if result.record.stage == "search"]
    others = [result for result in results if result.record.stage != "search"]
    return others if not searched or any(each.record.status in ("finished", "failed") for each in others) else searched


def read_results(sweeps: Sequence[SweepFolder]) -> tuple[list[Result], list[str]]:
    """The runs, and what a reader should know about how they were put together."""
    notes: list[str] = []
    results = _merged(sweeps, notes) if len(sweeps) > 1 else list(_readable(sweeps[0], notes))
    labelled = [
        _labelled(result, result.record.swept | {key: result.settings.get(key, "unset") for key in differing})
        for stage in grouped(results, lambda result: result.record.stage).values()
        for alike in by_configuration(stage).values()
        for differing in [_differing(alike)]
        for result in alike
    ]
    repeats = grouped(labelled, lambda result: (result.record.name, result.record.stage == "search")).values()
    kept = [max(same, key=lambda result: (result.finished, result.record.started or 0)) for same in repeats]
    if len(kept) < len(labelled):
        notes.append(
            f"{len(labelled) - len(kept)} runs repeat a configuration and a seed. The latest to finish counts."
        )
    return kept, notes


def _readable(sweep: SweepFolder, notes: list[str]) -> Iterator[Result]:
    for run in sweep.runs():
        try:
            yield Result.read(run)
        except UsageError as error:
            notes.append(f"Failed, and left out: {run.path.name}: {error}")


def _merged(sweeps: Sequence[SweepFolder], notes: list[str]) -> list[Result]:
    """A version of the user's code counts as a setting. Labels are dropped: they say only what differs in one sweep."""
    digests = [sweep.record().code for sweep in sweeps]
    changed = {name for one in digests for other in digests for name in changed_code(one, other)}
    notes += [
        f"The code of {name} differs between these sweeps, which may move the scores." for name in sorted(changed)
    ]
    results = [
        dataclasses.replace(
            result,
            settings=result.settings | {f"code.{name}": code[name] for name in changed & code.keys() - {"rlsweep"}},
        )
        for sweep, code in zip(sweeps, digests, strict=True)
        for result in _readable(sweep, notes)
    ]
    if any(result.record.stage == "search" for result in results):
        notes.append("Of a tuning study, only the runs on new seeds are here. Its own report has the search.")
    return [_labelled(result, {}, untuned=False) for result in results if result.record.stage != "search"]


def _differing(results: Sequence[Result]) -> list[str]:
    keys = dict.fromkeys(key for result in results for key in result.settings)
    differing = [key for key in keys if len({result.settings.get(key) for result in results}) > 1]
    follows = all(r.settings.get("network.last_activation") == r.settings.get("network.activation") for r in results)
    return [key for key in differing if not (follows and key == "network.last_activation")]


def _labelled(result: Result, swept: dict[str, str], **changes: Any) -> Result:
    return dataclasses.replace(result, record=dataclasses.replace(result.record, swept=swept, **changes))
