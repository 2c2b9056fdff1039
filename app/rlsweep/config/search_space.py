"""Hydra's sweep syntax as Optuna's distributions."""

from collections.abc import Sequence
from typing import Any

from hydra.core.override_parser.types import IntervalSweep, Override

from rlsweep.config.grid import axes_of
from rlsweep.errors import UsageError, missing_extra

try:
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
except ImportError as error:
    raise missing_extra("Tuning", "tune") from error


class SearchSpace:
    """A point is a value for each key, as the text that an override would have."""

    def __init__(self, overrides: Sequence[Override]) -> None:
        self.fixed: list[str] = []
        self.seeds: list[str] = []
        """Overrides, if the user lists some."""
        self.distributions: dict[str, BaseDistribution] = {}
        self._prefixed: dict[str, str] = {}
        for override in overrides:
            key = override.key_or_group
            lines = [] if override.is_interval_sweep() else axes_of([override])[0]
            if key == "seed" and len(lines) > 1:
                self.seeds = lines
            elif len(lines) == 1:
                self.fixed += lines
            elif key in self.distributions:
                raise UsageError(f"{key} is searched over twice. Give it one range.")
            elif key in ("environment", "environment.id", "environment.game", "seed", "total_steps") or key.startswith(
                "evaluation.kwargs"
            ):
                raise UsageError(f"{key} cannot be tuned, as the scores could not be compared. Give it one value.")
            else:
                choices = [line.partition("=")[2] for line in lines]
                self.distributions[key] = CategoricalDistribution(choices) if lines else _interval(override)
                self._prefixed[key] = override.get_key_element()
        if not self.distributions:
            raise UsageError(
                "There is nothing to tune. Add, say, 'algorithm.learning_rate=tag(log,interval(1e-4,1e-2))'."
            )

    def point(self, values: dict[str, Any]) -> dict[str, str]:
        """Numbers are rounded so that a label is readable, and is still exactly what was trained."""
        point = {}
        for key, distribution in self.distributions.items():
            point[key] = str(values[key])
            if isinstance(distribution, FloatDistribution):
                low, high = distribution.low, distribution.high
                near = abs(values[key]) if distribution.log else high - low
                shorter = (float(f"{values[key]:.{digits}g}") for digits in range(3, 18))
                point[key] = repr(next(x for x in shorter if low <= x <= high and abs(x - values[key]) <= near / 200))
        return point

    def values(self, point: dict[str, str]) -> dict[str, Any]:
        kinds: dict[type, type] = {FloatDistribution: float, IntDistribution: int, CategoricalDistribution: str}
        return {key: kinds[type(distribution)](point[key]) for key, distribution in self.distributions.items()}

    def overrides(self, point: dict[str, str]) -> list[str]:
        return [f"{self._prefixed[key]}={text}" for key, text in point.items()]


def _interval(override: Override) -> BaseDistribution:
    interval = override.value()
    assert isinstance(interval, IntervalSweep)
    kind = IntDistribution if isinstance(interval.start, int) else FloatDistribution
    try:
        return kind(interval.start, interval.end, log="log" in interval.tags)  # type: ignore[arg-type]
    except ValueError as error:
        raise UsageError(f"{override.input_line}: {error}") from error
