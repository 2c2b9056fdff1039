"""Which jobs train together."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rlsweep.config.schema import parse_job
from rlsweep.errors import UsageError
from rlsweep.parallel.pool import even_shares
from rlsweep.store.files import Damaged
from rlsweep.store.run import RunFolder
from rlsweep.training.job import Job

_LONGEST_SHARE = 1.4  # of an even share of the work; a group within it would lose more by a split than it gained


class Run(NamedTuple):
    job: Job
    folder: RunFolder
    first_step: int = 0
    pause_at: int | None = None

    @property
    def last_step(self) -> int:
        return self.pause_at or self.job.total_steps


def unfinished(folders: Sequence[RunFolder]) -> list[Run]:
    """A run whose files are damaged is left as it is, and one whose config cannot be used fails."""
    runs = []
    for folder in folders:
        try:
            if not (record := folder.record()).over:
                runs.append(Run(parse_job(folder.read()[1]), folder, folder.resume_step, record.pause_at))
        except Damaged:
            pass
        except UsageError as error:
            folder.end("failed", str(error))
    return runs


def form_groups(runs: Sequence[Run], workers: int, largest: Callable[[Job], int]) -> list[list[Run]]:
    """Batch all that can be, then split the biggest batches until no worker is idle. The longest come first."""
    batches: dict[str, list[Run]] = {}
    for run in runs:
        batches.setdefault(f"{run.job.group_key} from {run.first_step} to {run.last_step}", []).append(run)
    parts = {key: math.ceil(len(batch) / largest(batch[0].job)) for key, batch in batches.items()}

    total, all_work = sum(parts.values()), sum(run.last_step for run in runs)

    def work(key: str) -> float:
        return len(batches[key]) / parts[key] * batches[key][0].last_step

    def uneven() -> bool:
        longest = max(batches, key=work)
        holds_up = work(longest) > _LONGEST_SHARE * all_work / workers and parts[longest] < len(batches[longest])
        return total < workers or holds_up or (len(batches) == 1 and total % workers > 0)

    while uneven() and (splittable := [key for key in batches if parts[key] < len(batches[key])]):
        parts[max(splittable, key=work)] += 1
        total += 1
    longest_first = sorted(batches, key=work, reverse=True)
    return [batches[key][share] for key in longest_first for share in even_shares(len(batches[key]), parts[key])]
