"""The summary and the curves, with a row or a curve for each environment and configuration."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rlsweep.report.statistics import over_seeds
from rlsweep.store.run import EVAL_CAPPED, EVAL_RETURN, TRAIN_RETURN, RunFolder, RunRecord

_CURVE_COLUMNS = ["environment", "configuration", "step", "seeds", "episode_return", "ci_low", "ci_high"]
_MOST_CURVE_POINTS = 200


@dataclass(frozen=True)
class Result:
    folder: RunFolder
    record: RunRecord
    metrics: list[dict[str, Any]]

    @classmethod
    def read(cls, folder: RunFolder) -> "Result":
        return cls(folder, folder.record(), folder.metrics())

    def series(self, metric: str) -> np.ndarray:
        """[2, points]: steps and values."""
        return np.array([(row["step"], row[metric]) for row in self.metrics if metric in row]).reshape(-1, 2).T


def _by_configuration(results: Sequence[Result]) -> dict[tuple[str, str], list[Result]]:
    """In the order of the sweep, with each environment's configurations together."""
    grouped: dict[str, dict[str, list[Result]]] = {}
    for result in results:
        grouped.setdefault(result.record.environment, {}).setdefault(result.record.configuration, []).append(result)
    return {(environment, name): seeds for environment, each in grouped.items() for name, seeds in each.items()}


def summary(results: Sequence[Result]) -> pd.DataFrame:
    """Scores come from finished runs alone. The other runs are counted beside them."""
    rows = []
    for (environment, configuration), seeds in _by_configuration(results).items():
        finals = [result.metrics[-1] for result in seeds if result.record.status == "finished"]
        failed = sum(result.record.status == "failed" for result in seeds)
        score = over_seeds(np.array([final[EVAL_RETURN] for final in finals] or [np.nan]))
        rows.append(
            {
                "environment": environment,
                "algorithm": seeds[0].record.algorithm,
                "configuration": configuration,
                **{key: text for key, text in seeds[0].record.swept.items() if key != "environment"},
                "seeds": len(finals),
                "steps": min((final["step"] for final in finals), default=None),
                "eval_return": float(score.mean),
                "ci_low": float(score.low),
                "ci_high": float(score.high),
                "failed": failed,
                "unfinished": len(seeds) - len(finals) - failed,
                "capped_episodes": int(sum(final[EVAL_CAPPED] for final in finals)),
            }
        )
    return pd.DataFrame(rows).astype({"steps": "Int64"})


def curves(results: Sequence[Result]) -> pd.DataFrame:
    """Training return over the steps that all of a curve's seeds cover, so nothing is extrapolated.

    A curve has the finished seeds, like the summary. If there are none, it has the seeds that got anywhere.
    """
    frames = []
    for (environment, configuration), seeds in _by_configuration(results).items():
        chosen = [result for result in seeds if result.record.status == "finished"] or seeds
        series = [_thinned(points) for result in chosen if (points := result.series(TRAIN_RETURN)).size]
        if not series:
            continue
        first, last = max(steps[0] for steps, _ in series), min(steps[-1] for steps, _ in series)
        densest = max((steps for steps, _ in series), key=len)
        grid = np.union1d(densest[(densest >= first) & (densest <= last)], [first, last] if first <= last else [])
        estimate = over_seeds(np.array([np.interp(grid, steps, values) for steps, values in series]))
        columns = environment, configuration, grid.astype(np.int64), len(series), *estimate
        frames.append(pd.DataFrame(dict(zip(_CURVE_COLUMNS, columns, strict=True))))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=_CURVE_COLUMNS)


def _thinned(points: np.ndarray) -> np.ndarray:
    """A long series with neighbouring points averaged."""
    size = math.ceil(points.shape[1] / _MOST_CURVE_POINTS)  # the same everywhere, or some stretches would look calmer
    return np.stack([points[:, start : start + size].mean(axis=1) for start in range(0, points.shape[1], size)], axis=1)
