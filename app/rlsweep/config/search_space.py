"""Hydra's sweep syntax as Optuna's distributions."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, cast

from hydra.core.override_parser.types import IntervalSweep, Override

from rlsweep.config.grid import axes_of
from rlsweep.errors import UsageError, missing_extra

try:
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
except ImportError as error:
    raise missing_extra("Tuning", "tune") from error


Point = dict[str, str]
"""A value for each key, as the text that an override would have."""

_NEAR_ONE = "near_one"
"""Tags an interval that is searched by the logarithm of 1 - x, as suits a discount."""


class SearchSpace:
    def __init__(self, overrides: Sequence[Override]) -> None:
        self.fixed: list[str] = []
        self.seeds: list[str] = []
        """Overrides, if the user lists some."""
        self.distributions: dict[str, BaseDistribution] = {}
        self._prefixed: dict[str, str] = {}
        self._near_one: set[str] = set()  # their distributions are of 1 - x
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
                if not lines and _NEAR_ONE in cast(IntervalSweep, override.value()).tags:
                    self._near_one.add(key)

    @property
    def is_finite(self) -> bool:
        return not any(isinstance(each, FloatDistribution) for each in self.distributions.values())

    def corners(self) -> list[Point]:
        """Points that among them have every choice and every bound."""
        distributions: dict[str, Any] = self.distributions
        ends = {key: getattr(each, "choices", None) or (each.low, each.high) for key, each in distributions.items()}
        indices = range(max(map(len, ends.values()), default=1))
        return [self.point({key: own[index % len(own)] for key, own in ends.items()}) for index in indices]

    def point(self, values: dict[str, Any]) -> Point:
        """Numbers are rounded so that a label is readable, and is still exactly what was trained."""
        point = {}
        for key, distribution in self.distributions.items():
            point[key] = str(values[key])
            if isinstance(distribution, FloatDistribution):
                low, high = distribution.low, distribution.high
                near = abs(values[key]) if distribution.log else high - low
                shorter = (float(f"{values[key]:.{digits}g}") for digits in range(2, 18))
                value = next(x for x in shorter if low <= x <= high and abs(x - values[key]) <= near / 200)
                point[key] = repr(_complement(value) if key in self._near_one else value)
        return point

    def values(self, point: Point) -> dict[str, Any]:
        kinds: dict[type, type] = {FloatDistribution: float, IntDistribution: int, CategoricalDistribution: str}
        values = {key: kinds[type(distribution)](point[key]) for key, distribution in self.distributions.items()}
        return values | {key: _complement(values[key]) for key in self._near_one}

    def overrides(self, point: Point) -> list[str]:
        """A point that leaves out a choice of algorithms takes the first, as the default one may not be among them."""
        first = {"algorithm": self.corners()[0]["algorithm"]} if "algorithm" in self.distributions else {}
        return [f"{self._prefixed[key]}={text}" for key, text in (first | point).items()]


def _complement(x: float) -> float:
    return float(1 - Decimal(repr(x)))


def _interval(override: Override) -> BaseDistribution:
    interval: Any = override.value()
    for tag in sorted(interval.tags - {"log", _NEAR_ONE}):
        raise UsageError(f"{override.input_line}: the tag {tag} means nothing here. These do: log, {_NEAR_ONE}.")
    if _NEAR_ONE in interval.tags and not interval.start < interval.end < 1:
        raise UsageError(f"{override.input_line}: {_NEAR_ONE} needs an interval that ends below 1.")
    kind = IntDistribution if isinstance(interval.start, int) else FloatDistribution
    try:
        if _NEAR_ONE in interval.tags:
            return FloatDistribution(_complement(interval.end), _complement(interval.start), log=True)
        return kind(interval.start, interval.end, log="log" in interval.tags)
    except ValueError as error:
        raise UsageError(f"{override.input_line}: {error}") from error
