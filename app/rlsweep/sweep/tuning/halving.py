"""Successive halving (Karnin et al. 2013): at each rung, the best third of a batch trains on, three times as far."""

import math
from collections.abc import Sequence

from rlsweep.algorithms.protocols import WarmsUp, offers
from rlsweep.digits import round_count
from rlsweep.training.job import Job

_FACTOR = 3


def rungs_for(jobs: Sequence[Job], total_steps: int, count: int) -> list[int]:
    """The steps of each. Before its warm-up is well over, a trial has nothing to be ranked by."""
    fewest = 2 * max((job.algorithm.warm_up_steps for job in jobs if offers(job.algorithm, WarmsUp)), default=0)
    early = (round_count(total_steps / _FACTOR**power) for power in range(min(count, total_steps.bit_length()))[:0:-1])
    return [*(steps for steps in early if steps > fewest), total_steps]


def share_kept(trials: int) -> int:
    return math.ceil(trials / _FACTOR)


def survivors(merits: dict[str, float]) -> list[str]:
    """A tie is kept, as a sparse reward gives nothing to rank by at first."""
    lowest = sorted(merits.values(), reverse=True)[share_kept(len(merits)) - 1] if merits else 0
    return [name for name, merit in merits.items() if merit >= lowest]
