"""The metric that decides which agent is better."""

from collections.abc import Mapping
from typing import NamedTuple

from rlsweep.errors import UsageError

RETURN, LENGTH, SUCCESS = "return", "episode_length", "info/is_success"


class Objective(NamedTuple):
    metric: str = RETURN
    """Its name without `eval/`."""
    sign: int = 1
    """-1 if lower is better."""

    @classmethod
    def parse(cls, text: str) -> Objective:
        direction, colon, metric = text.partition(":")
        metric = (metric if colon else text).removeprefix("eval/")
        metric = SUCCESS if metric == "is_success" else metric
        if colon and metric and direction.lower()[:3] in ("min", "max"):
            return cls(metric, -1 if direction.lower().startswith("min") else 1)
        if not colon and metric in (RETURN, SUCCESS):
            return cls(metric)
        raise UsageError(f"evaluation.objective={text} needs a direction and a metric: min:{metric} or max:{metric}.")

    def __str__(self) -> str:
        return f"{'max' if self.sign > 0 else 'min'}:{self.metric}"

    @property
    def label(self) -> str:
        return label_of(self.metric)

    def value(self, metrics: Mapping[str, float], prefix: str = "") -> float:
        """NaN if they lack it, except that no word of success is a rate of 0."""
        return metrics.get(prefix + self.metric, 0.0 if self.metric == SUCCESS else float("nan"))

    def reaches(self, goal: float | None, row: Mapping[str, float]) -> bool:
        return goal is not None and self.sign * self.value(row, "eval/") >= self.sign * goal


STEPS_TO_SCORE = Objective("steps to score", -1)


def label_of(metric: str) -> str:
    return {SUCCESS: "success rate", LENGTH: "episode length"}.get(metric, metric.removeprefix("info/"))
