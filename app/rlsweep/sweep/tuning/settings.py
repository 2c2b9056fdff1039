"""The settings of a study. conf/hydra/sweeper/tune.yaml explains each."""

from dataclasses import dataclass
from typing import Literal

from rlsweep.settings import Count, Natural, Positive


@dataclass(frozen=True)
class StudySettings:
    add_ranges: bool
    minutes: Positive | None
    trials: Count | None
    batch: Count
    rungs: Count
    seeds: Count | None
    finalists: Count
    final_seeds: Count
    sampler: Literal["tpe", "random"]
    sampler_seed: Natural
