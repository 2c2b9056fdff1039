"""Ranking the trials of a study, which may have been stopped at different steps."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from rlsweep.report.ranking import contests
from rlsweep.report.results import Result, grouped
from rlsweep.report.tables import summary


class Standing(NamedTuple):
    """Of a trial. The larger is the better."""

    rung: int
    """The steps at which it was last ranked, or 0."""
    merit: float


def merits_at(results: Sequence[Result], steps: int) -> dict[str, float]:
    """By configuration, the best first, as they stood then. Those not there yet are left out."""
    then = [result.as_at(steps) for result in results if result.budget >= steps or result.record.status == "failed"]
    return {entry.configuration: entry.merits.mean() for each in contests(then) for entry in each.entries}


def standings(results: Sequence[Result]) -> dict[str, Standing]:
    """By configuration, the best first."""
    found = dict.fromkeys((result.record.configuration for result in results), Standing(0, 0))
    rungs = {steps for result in results for steps in result.record.compared_at}
    for steps in sorted(rungs) or [min((result.budget for result in results), default=0)]:
        found |= {name: Standing(steps, merit) for name, merit in merits_at(results, steps).items()}
    return dict(sorted(found.items(), key=lambda each: each[1], reverse=True))


def trials_table(results: Sequence[Result]) -> pd.DataFrame:
    """The best first, each as it was at its last `rung`."""
    standing, parts = standings(results), list[pd.DataFrame]()
    by_rung = grouped(results, lambda result: standing[result.record.configuration].rung)
    for steps, own in sorted(by_rung.items(), reverse=True):
        table, ahead = summary([result.as_at(steps) for result in own] if steps else own), sum(map(len, parts))
        if steps:
            verdicts = "stopped early" if ahead else table["versus_best"]
            table = table.assign(rank=table["rank"].fillna(1) + ahead, versus_best=verdicts)
        parts.append(table.assign(rung=steps))
    return pd.concat(parts, ignore_index=True)
