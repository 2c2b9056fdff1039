"""From the points of a search space to checked runs, and back."""

import json
import sys
from collections.abc import Sequence

from hydra.core.override_parser.types import Override

from rlsweep.config.compose import PlannedRun, keys_set_by
from rlsweep.config.planner import Planner
from rlsweep.config.schema import SEARCH_SPACE
from rlsweep.config.search_space import Point, SearchSpace
from rlsweep.config.unused import unused_settings
from rlsweep.config.users_files import keys_in_users_files
from rlsweep.errors import UsageError
from rlsweep.settings import dotted
from rlsweep.store.run import RunRecord

DEFAULTS: Point = {}
"""The trial that leaves every searched setting as it is."""


class Trials:
    def __init__(self, planner: Planner, overrides: Sequence[Override], add_ranges: bool) -> None:
        self._planner, self.space = planner, SearchSpace(overrides)
        self._typed = keys_set_by(overrides)
        if adds := add_ranges or not self.space.distributions:
            self.space = SearchSpace([*self._algorithms_ranges(), *overrides])
        if not self.space.distributions:
            raise UsageError(
                "There is nothing to tune. Add, say, 'algorithm.learning_rate=tag(log,interval(1e-4,1e-2))'."
            )
        # So that a value out of range is refused at the start, and not in some later batch.
        corners = [self._one(corner) for corner in self.space.corners()]
        planner.refuse_unused(corners, used=[SEARCH_SPACE] * adds)
        self._defaults = self._defaults_if_any()
        self.first_points = [DEFAULTS] if self._defaults else []
        self.example = self._defaults or corners[0]
        self.jobs = [run.job for run in (self.example, *corners)]
        """Between them, they have the extremes of every setting."""
        self.example_point = DEFAULTS if self._defaults else self.space.corners()[0]

    def _algorithms_ranges(self) -> list[Override]:
        """Less those of settings that the user has typed, or that this task makes no use of."""
        if "algorithm" in self.space.distributions:
            raise UsageError(
                "Each algorithm has ranges of its own, so tune one at a time. "
                "To search only the ranges that you give, add hydra.sweeper.add_ranges=false."
            )
        run = self._one(self.space.corners()[0])
        left_out = self._typed | unused_settings(run.job).keys()
        return [each for each in map(self._planner.parse, run.search_space) if each.key_or_group not in left_out]

    def _defaults_if_any(self) -> PlannedRun | None:
        try:
            return self._one(DEFAULTS)
        except UsageError as error:
            print(f"The defaults are not among the trials, as they cannot train: {error}", file=sys.stderr)
            return None

    def _one(self, point: Point) -> PlannedRun:
        lines = self.space.overrides(point)
        return self._planner.plan([([*self.space.fixed, *lines, *self.space.seeds[:1]], lines)])[0]

    def is_set_by_user(self, key: str) -> bool:
        return key in self._typed or key in keys_in_users_files()

    def repeats_defaults(self, point: Point) -> bool:
        return self._defaults is not None and self.space.is_finite and self._one(point).config == self._defaults.config

    def plan(
        self, points: Sequence[Point], seeds: Sequence[int], lines: Sequence[str], number: int = 0
    ) -> list[PlannedRun]:
        """With some more overrides. `number` is that of the first job."""
        fixed = [line for line in self.space.fixed if not line.startswith("seed=")]
        swept = [(point, [*self.space.overrides(point), f"seed={seed}"]) for point in points for seed in seeds]
        runs = self._planner.plan((([*fixed, *lines, *own], own) for _, own in swept), number)
        return [run if point else self._as_defaults(run) for run, (point, _) in zip(runs, swept, strict=True)]

    def _as_defaults(self, run: PlannedRun) -> PlannedRun:
        """With the values that it has, for the report."""
        values = dotted(run.config) | dict(run.choices)
        swept = {
            key: json.dumps(values[key], separators=(",", ":")).strip('"')
            for key in self.space.distributions
            if key in values and key != "algorithm"
        }
        return run.with_record(swept=swept, untuned=True)

    def point_of(self, record: RunRecord) -> Point:
        values = {"algorithm": record.algorithm} | record.swept
        return DEFAULTS if record.untuned else {key: values[key] for key in self.space.distributions}
