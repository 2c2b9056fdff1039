"""The baselines' scores, as results of their own."""

import dataclasses
from collections.abc import Sequence

from rlsweep.report.results import Result, grouped
from rlsweep.store.run import EVAL_CAPPED, REFERENCE, RunRecord

BASELINE = "baseline"
"""Stands where an algorithm's name would."""


def baseline_results(results: Sequence[Result]) -> list[Result]:
    """One for each seed's final episodes, in each variant of a task. Those that repeat another's count once."""
    found = []
    for result in results:
        rows = [row for row in result.metrics if EVAL_CAPPED in row]
        variant = {key: text for key, text in result.record.swept.items() if _changes_the_task(key)}
        theirs: dict[str, dict[str, float]] = {}
        for key, value in rows[-1].items() if rows else ():
            if key.startswith(REFERENCE):
                name, _, metric = key.removeprefix(REFERENCE).partition("/")
                theirs.setdefault(name, {"step": 0, EVAL_CAPPED: 0})[f"eval/{metric or 'return'}"] = value
        for name, row in theirs.items():
            record = RunRecord(result.record.environment, name, result.record.seed, variant, status="finished")
            found.append(dataclasses.replace(result, record=record, metrics=[row], trained=False))
    by_seed = [same[-1] for same in grouped(found, lambda each: each.record.name).values()]
    alike = grouped(by_seed, lambda each: (each.record.environment, each.record.configuration, repr(each.metrics)))
    return [same[0] for same in alike.values()] if all(len(r.metrics) == 1 for r in results) else by_seed


def _changes_the_task(key: str) -> bool:
    return key.startswith(("environment", "evaluation.kwargs", "evaluation.max_episode_steps", "code."))


def levels(baselines: Sequence[Result], metric: str) -> dict[str, dict[str, float]]:
    """For each environment, each baseline's mean of a metric."""
    found: dict[str, dict[str, float]] = {}
    having = [result for result in baselines if f"eval/{metric}" in result.metrics[-1]]
    for (environment, name), own in grouped(having, lambda r: (r.record.environment, r.record.configuration)).items():
        found.setdefault(environment, {})[name] = sum(r.metrics[-1][f"eval/{metric}"] for r in own) / len(own)
    return found
