"""Successive halving (Karnin et al. 2013): at each rung, the best third of a batch trains on, three times as far."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from rlsweep.algorithms.protocols import WarmsUp, offers
from rlsweep.report.ranking import contests
from rlsweep.report.results import Result, grouped
from rlsweep.training.job import Job

_FACTOR = 3


class Standing(NamedTuple):
    """Of a trial. The larger is the better."""

    rung: int
    """The last that it was ranked at, or -1."""
    merit: float


def rungs_for(job: Job, total_steps: int, count: int) -> list[int]:
    """The steps of each. Before its warm-up is well over, a trial has nothing to be ranked by."""
    fewest = 2 * job.algorithm.warm_up_steps if offers(job.algorithm, WarmsUp) else 0
    early = (
        int(float(f"{total_steps / _FACTOR**power:.2g}"))
        for power in range(min(count, total_steps.bit_length()) - 1, 0, -1)
    )
    return [*(steps for steps in early if steps > fewest), total_steps]


def share_kept(trials: int) -> int:
    return math.ceil(trials / _FACTOR)


def merits_at(results: Sequence[Result], steps: int) -> dict[str, float]:
    """By configuration, the best first, as the report would have ranked them then. Those not there yet are left out."""
    then = [result.as_at(steps) for result in results if result.budget >= steps or result.record.status == "failed"]
    return {entry.configuration: entry.merits.mean() for each in contests(then) for entry in each.entries}


def survivors(merits: dict[str, float]) -> list[str]:
    """A tie is kept, as a sparse reward gives nothing to rank by at first."""
    lowest = sorted(merits.values(), reverse=True)[share_kept(len(merits)) - 1] if merits else 0
    return [name for name, merit in merits.items() if merit >= lowest]


def standings(results: Sequence[Result], rungs: Sequence[int]) -> dict[str, Standing]:
    """By configuration, the best first."""
    found = dict.fromkeys(grouped(results, lambda result: result.record.configuration), Standing(-1, 0))
    for rung, steps in enumerate(rungs):
        found |= {name: Standing(rung, merit) for name, merit in merits_at(results, steps).items()}
    return dict(sorted(found.items(), key=lambda each: each[1], reverse=True))
