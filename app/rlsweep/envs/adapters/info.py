"""The numbers in an environment's `info`, as the readings of an episode."""

import math
import zlib
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from rlsweep.envs.episodes import NAME_BYTES

Summary = Literal["last", "sum", "mean", "max", "min"]
PREFIX = "info/"


def numbers_in(info: Mapping[Any, Any], prefix: str = "") -> dict[str, float]:
    """Nested keys are joined by slashes. Text, longer arrays and NaN are passed over."""
    found: dict[str, float] = {}
    for key, value in info.items():
        if isinstance(value, Mapping):
            found |= numbers_in(value, f"{prefix}{key}/")
        elif (number := _as_number(value)) is not None:
            found[f"{prefix}{key}"] = number
    return found


def _as_number(value: Any) -> float | None:
    if not isinstance(value, int | float):
        single = isinstance(value, list | tuple) and len(value) == 1 and np.isscalar(value[0])
        if not (single or (hasattr(value, "shape") and math.prod(value.shape) == 1)):
            return None
        value = value[0] if single else value.item()
    return float(value) if isinstance(value, int | float | np.number) and not math.isnan(value) else None


def reading_name(key: str) -> str:
    name = f"{PREFIX}{key}".encode(errors="replace")
    if len(name) > NAME_BYTES:
        name = name[: NAME_BYTES - 9] + f"-{zlib.crc32(name):08x}".encode()
    return name.decode(errors="ignore")


class EpisodeInfo:
    def __init__(self, summaries: Mapping[str, Summary]) -> None:
        """For the keys that are not read at the last step alone."""
        self.summaries = {key: summary for key, summary in summaries.items() if summary != "last"}
        self.restart()

    def restart(self) -> None:
        self.last: Mapping[Any, Any] = {}
        self._values: dict[str, list[float]] = {key: [] for key in self.summaries}

    def add(self, info: Mapping[Any, Any]) -> None:
        self.last = info
        for key, values in self._values.items():
            number = _as_number(info[key]) if key in info else numbers_in(info).get(key) if "/" in key else None
            if number is not None:
                values.append(number)

    def readings(self) -> dict[str, float]:
        found = numbers_in(self.last)
        for key, values in self._values.items():
            summary = self.summaries[key]
            if values or summary == "sum":
                combined = {"max": max, "min": min}.get(summary, sum)(values)
                found[key] = combined / len(values) if summary == "mean" else combined
        return {reading_name(key): value for key, value in found.items()}
