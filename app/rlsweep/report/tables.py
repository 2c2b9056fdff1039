"""The summary and the curves, with a row or a curve for each environment and configuration."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rlsweep.report.baselines import BASELINE
from rlsweep.report.ranking import Contest, Entry, contests
from rlsweep.report.results import Result, by_configuration
from rlsweep.report.statistics import median_interval, over_seeds
from rlsweep.store.objective import SUCCESS
from rlsweep.store.run import EVAL_CAPPED, TRAIN_RETURN

READING = "eval/"
"""Starts the name of a column that has one of the environment's own metrics."""
_CURVE_COLUMNS = ["environment", "configuration", "step", "seconds", "seeds", "episode_return", "ci_low", "ci_high"]
_CURVE_COLUMNS += ["lowest_seed", "highest_seed"]
_KEY = ["environment", "configuration"]
_SHARE_LEARNED = 0.9
_MOST_CURVE_POINTS = 200


def summary(results: Sequence[Result], ranked: Sequence[Contest] | None = None) -> pd.DataFrame:
    """The best first. Scores come from finished runs alone, and ranks from `ranked`, or the results' own contests."""
    configurations = by_configuration(results)
    environments = list(dict.fromkeys(environment for environment, _ in configurations))
    places = {
        (contest.environment, entry.configuration): (number, place, contest, entry)
        for number, contest in enumerate(contests(results) if ranked is None else ranked)
        for place, entry in enumerate(contest.entries)
    }
    rows = []
    for key in sorted(configurations, key=lambda key: (environments.index(key[0]), *places.get(key, (math.inf,))[:2])):
        rows.append(_row(configurations[key], *places.get(key, (None, None))[-2:]))
    return pd.DataFrame(rows).astype({"steps": "Int64", "rank": "Int64", "compared_at": "Int64"})


def _row(seeds: Sequence[Result], contest: Contest | None, entry: Entry | None) -> dict[str, Any]:
    finished = [result for result in seeds if result.finished]
    failed, record = sum(result.record.status == "failed" for result in seeds), seeds[0].record
    objective = (finished or seeds)[0].objective
    score = over_seeds(np.array([result.score for result in finished] or [np.nan]))
    values = np.array([result.value for result in finished] or [np.nan])
    worst, best = np.sort(values)[[0, -1]][:: objective.sign]
    has_rivals = contest and entry and len(contest.entries) > 1
    return {
        "environment": record.environment,
        "algorithm": record.algorithm,
        "configuration": record.configuration,
        **{key: text for key, text in record.swept.items() if key != "environment"},
        "seeds": len(finished),
        "steps": min((result.metrics[-1]["step"] for result in finished), default=None),
        "eval_return": float(score.mean),
        "ci_low": float(score.low),
        "ci_high": float(score.high),
        "rank": entry.rank if entry and has_rivals else None,
        "versus_best": str(entry.verdict) if entry and has_rivals else "",
        "failed": failed,
        "unfinished": len(seeds) - len(finished) - failed,
        "capped_episodes": int(sum(result.metrics[-1][EVAL_CAPPED] for result in finished)),
        "objective": str(objective),
        "objective_mean": values.mean(),
        "worst_seed": worst,
        "best_seed": best,
        **dict(zip(("median_low", "median_high"), median_interval(values), strict=True)),
        "compared_at": contest.steps if contest and has_rivals else None,
        "compared_score": contest.objective.sign * entry.merits.mean() if contest and entry and has_rivals else np.nan,
        "seconds": np.mean([result.metrics[-1].get("time/elapsed", np.nan) for result in finished] or [np.nan]),
        **_way_to_the_goal(finished),
        **_mean_readings(finished),
    }


def _way_to_the_goal(finished: Sequence[Result]) -> dict[str, float]:
    """The means are over the seeds that got there."""
    if not any(result.goal is not None for result in finished):
        return {}
    rows = [row for result in finished if (row := result.at_goal)]
    steps, seconds = np.mean([(row["step"], row["time/elapsed"]) for row in rows] or [(np.nan, np.nan)], 0)
    return {"reached_score": len(rows), "steps_to_score": steps, "seconds_to_score": seconds}


def with_speed(table: pd.DataFrame, curves: pd.DataFrame) -> pd.DataFrame:
    """Adds the steps until each curve first reaches a level that is the same for all on its environment."""
    by_name, returns = curves.groupby(_KEY, sort=False), curves["episode_return"].astype(float)
    start = by_name["episode_return"].first().astype(float).groupby(level=0).min()
    level = start + _SHARE_LEARNED * (returns.groupby(curves["environment"]).max() - start)
    reached = curves[returns >= curves["environment"].map(level)].groupby(_KEY)["step"].min().to_dict()
    steps = pd.array([reached.get(tuple(key)) for key in table[_KEY].to_numpy()], "Int64")
    return table.assign(learning_level=table["environment"].map(level), steps_to_level=steps)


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
    theirs = summary(baselines, ranked=()).assign(algorithm=BASELINE, steps=None).astype({"steps": "Int64"})
    joined, order = pd.concat([table, theirs], ignore_index=True), list(table["environment"].unique())
    return joined.sort_values("environment", key=lambda names: names.map(order.index), kind="stable")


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
        frames.append(pd.DataFrame(dict(zip(_CURVE_COLUMNS, (*columns, returns.min(0), returns.max(0)), strict=True))))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=_CURVE_COLUMNS)


def _thinned(points: np.ndarray) -> np.ndarray:
    """A long series with neighbouring points averaged."""
    size = math.ceil(points.shape[1] / _MOST_CURVE_POINTS)  # the same everywhere, or some stretches would look calmer
    starts = np.arange(0, points.shape[1], size)
    return np.add.reduceat(points, starts, axis=1) / np.diff([*starts, points.shape[1]])
