"""The next trials, from those so far."""

from collections.abc import Sequence

import optuna

from rlsweep.config.search_space import Point
from rlsweep.report.trials import Standing
from rlsweep.sweep.tuning.settings import StudySettings
from rlsweep.sweep.tuning.trials import Trials

_ATTEMPTS = 20  # for each trial, at finding a point that has not been tried


def propose(
    trials: Trials, tried: Sequence[tuple[Point, Standing]], count: int, settings: StudySettings
) -> list[Point]:
    """Fewer than `count` once the space runs out of points. The very first is the defaults."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space, seed = trials.space, (1_000_003 * settings.sampler_seed + len(tried)) % 2**32
    at_random = optuna.samplers.RandomSampler(seed)
    sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True) if settings.sampler == "tpe" else at_random
    search = optuna.create_study(direction="maximize", sampler=sampler)
    order = sorted({standing for _, standing in tried})  # TPE goes by order alone, which holds across rungs
    search.add_trials(
        optuna.create_trial(params=space.values(point), distributions=space.distributions, value=order.index(standing))
        for point, standing in tried
        if point  # the defaults may lie outside the ranges
    )
    points = [point for point, _ in tried] or list(trials.first_points)
    for attempt in range(_ATTEMPTS * count):
        if len(points) >= len(tried) + count:
            break
        if attempt == 2 * count:  # it keeps proposing what has been tried
            search.sampler = at_random
        point = space.point(search.ask(space.distributions).params)
        if point not in points and not trials.repeats_defaults(point):
            points.append(point)
    return points[len(tried) :]
