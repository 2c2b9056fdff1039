"""The summary and the curves, with a row or a curve for each environment and configuration."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from rlsweep.report.baselines import BASELINE
from rlsweep.report.results import Result, by_configuration, grouped
from rlsweep.report.statistics import over_seeds, significant, welch
from rlsweep.store.objective import SUCCESS
from rlsweep.store.run import EVAL_CAPPED, TRAIN_RETURN

READING = "eval/"
"""Starts the name of a column that has one of the environment's own metrics."""
_CURVE_COLUMNS = ["environment", "configuration", "step", "seconds", "seeds", "episode_return", "ci_low", "ci_high"]
_MOST_CURVE_POINTS = 200


def summary(results: Sequence[Result], ranked: bool = True) -> pd.DataFrame:
    """The best first. Scores come from finished runs alone. The other runs are counted beside them."""
    rows, ranks, configurations = [], _ranks(results) if ranked else {}, by_configuration(results)
    environments = list(dict.fromkeys(environment for environment, _ in configurations))

    def place(key: tuple[str, str]) -> tuple[float, ...]:
        budget = int(configurations[key][0].settings.get("total_steps", 0))
        return environments.index(key[0]), budget, ranks[key][0] if key in ranks else math.inf

    for environment, configuration in sorted(configurations, key=place):
        seeds = configurations[environment, configuration]
        finished = [result for result in seeds if result.finished]
        failed = sum(result.record.status == "failed" for result in seeds)
        score = over_seeds(np.array([result.score for result in finished] or [np.nan]))
        value = over_seeds(np.array([result.value for result in finished] or [np.nan]))
        rank, verdict = ranks.get((environment, configuration), (None, ""))
        rows.append(
            {
                "environment": environment,
                "algorithm": seeds[0].record.algorithm,
                "configuration": configuration,
                **{key: text for key, text in seeds[0].record.swept.items() if key != "environment"},
                "seeds": len(finished),
                "steps": min((result.metrics[-1]["step"] for result in finished), default=None),
                "eval_return": float(score.mean),
                "ci_low": float(score.low),
                "ci_high": float(score.high),
                "rank": rank,
                "versus_best": verdict,
                "failed": failed,
                "unfinished": len(seeds) - len(finished) - failed,
                "capped_episodes": int(sum(result.metrics[-1][EVAL_CAPPED] for result in finished)),
                "objective": str((finished or seeds)[0].objective),
                "objective_mean": float(value.mean),
                "objective_low": float(value.low),
                "objective_high": float(value.high),
                **_mean_readings(finished),
            }
        )
    return pd.DataFrame(rows).astype({"steps": "Int64", "rank": "Int64"})


def _mean_readings(finished: Sequence[Result]) -> dict[str, float]:
    readings = [result.readings for result in finished]
    means = {}
    for name in dict.fromkeys(name for own in readings for name in own):
        values = [own.get(name, 0.0) for own in readings if name in own or name == SUCCESS]
        means[f"{READING}{name}"] = sum(values) / len(values)
    return means


def with_baselines(table: pd.DataFrame, baselines: Sequence[Result]) -> pd.DataFrame:
    """Their rows come after each environment's own, and have no rank."""
    if not baselines:
        return table
    theirs = summary(baselines, ranked=False).assign(algorithm=BASELINE, steps=None).astype({"steps": "Int64"})
    joined, order = pd.concat([table, theirs], ignore_index=True), list(table["environment"].unique())
    return joined.sort_values("environment", key=lambda names: names.map(order.index), kind="stable")


def _ranks(results: Sequence[Result]) -> dict[tuple[str, str], tuple[int, str]]:
    """Among the configurations that had the same number of steps on one environment."""
    ranks, finished = {}, [result for result in results if result.finished]
    for rivals in grouped(
        finished, lambda r: (r.record.environment, r.settings.get("total_steps"), r.objective)
    ).values():
        scores = {key: np.array([result.merit for result in seeds]) for key, seeds in by_configuration(rivals).items()}
        means = {key: own.mean() for key, own in scores.items()}
        best, *others = sorted(means, key=means.__getitem__, reverse=True)
        p_values = np.array([welch(scores[best], scores[key]) for key in others])
        for key, p_value, is_worse in zip(others, p_values, significant(p_values), strict=True):
            verdict = "needs more seeds" if np.isnan(p_value) else "worse" if is_worse else "within noise"
            ranks[best], ranks[key] = (1, "best"), (1 + sum(mean > means[key] for mean in means.values()), verdict)
    return ranks


def curves(results: Sequence[Result], metric: str = TRAIN_RETURN) -> pd.DataFrame:
    """A metric over the steps that all of a curve's seeds cover, so nothing is extrapolated.

    A curve has the finished seeds, like the summary. If there are none, it has the seeds that got anywhere.
    """
    frames = []
    for (environment, configuration), seeds in by_configuration(results).items():
        chosen = [result for result in seeds if result.finished] or seeds
        series = [_thinned(x) for result in chosen if (x := result.series("step", "time/elapsed", metric)).size]
        if not series:
            continue
        first, last = max(steps[0] for steps, *_ in series), min(steps[-1] for steps, *_ in series)
        densest = max((steps for steps, *_ in series), key=len)
        grid = np.union1d(densest[(densest >= first) & (densest <= last)], [first, last] if first <= last else [])
        seconds, returns = (np.array([np.interp(grid, own[0], own[row]) for own in series]) for row in (1, 2))
        columns = environment, configuration, grid.astype(np.int64), seconds.mean(0), len(series), *over_seeds(returns)
        frames.append(pd.DataFrame(dict(zip(_CURVE_COLUMNS, columns, strict=True))))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=_CURVE_COLUMNS)


def _thinned(points: np.ndarray) -> np.ndarray:
    """A long series with neighbouring points averaged."""
    size = math.ceil(points.shape[1] / _MOST_CURVE_POINTS)  # the same everywhere, or some stretches would look calmer
    starts = np.arange(0, points.shape[1], size)
    return np.add.reduceat(points, starts, axis=1) / np.diff([*starts, points.shape[1]])
