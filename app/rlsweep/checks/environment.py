"""The check of an environment. What it returns has been held against its spaces already, as before any command."""

import time
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from rlsweep.checks.verdict import OK, Verdict, failed
from rlsweep.streams import Streams
from rlsweep.training.job import Job

_MOST_STEPS, _SECONDS = 300, 1.0
_PARTS = "observation", "reward", "termination", "truncation"


def _play(job: Job, seeds: Sequence[int], copies: int, steps: int | None = None) -> list[list[np.ndarray]]:
    """The last run's random play: so many steps, or for a moment."""
    spaces, chance, played = job.spaces, Streams(seeds, "check"), list[list[np.ndarray]]()
    with closing(job.environment.make(len(seeds), copies, 1)) as envs:
        envs.reset(chance)
        deadline = time.monotonic() + _SECONDS
        while len(played) < (steps or _MOST_STEPS) and (steps or len(played) < 5 or time.monotonic() < deadline):
            seen = envs.observation
            step = envs.step(spaces.random_actions(chance.uniform(seen.shape[1], spaces.action_size), seen))
            for error in envs.faults.values():
                raise error
            played.append([part[-1] for part in (seen, *step[:3])])
    return played


def _first_difference(one: list[list[np.ndarray]], other: list[list[np.ndarray]]) -> str | None:
    for step, pair in enumerate(zip(one, other, strict=True)):
        for name, first, second in zip(_PARTS, *pair, strict=True):
            if not np.array_equal(first, second):
                return f"the {name} of step {step}"
    return None


def alone_against_grouped(job: Job) -> Verdict:
    copies = 1 if job.isolation == "exclusive" else 2
    alone = _play(job, [job.seed], copies)
    if found := _first_difference(alone, _play(job, [job.seed], copies, len(alone))):
        return failed(
            f"With the same seed and actions, {found} differs. Call super().reset(seed=seed), draw all chance from "
            "self.np_random, and keep nothing from the clock or from other copies."
        )
    if job.isolation == "none" and (
        found := _first_difference(alone, _play(job, [job.seed + 1, job.seed], copies, len(alone)))
    ):
        return failed(
            f"Beside another run's copies, {found} differs. Keep its state in self, not in its class or module, or "
            "set environment.isolation=process."
        )
    return OK
