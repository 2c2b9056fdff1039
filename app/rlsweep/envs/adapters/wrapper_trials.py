"""Finding out what a user's wrappers do, by showing each the same episode twice."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from rlsweep.envs.adapters import wrappers
from rlsweep.envs.adapters.instance import checked_reset, checked_step
from rlsweep.errors import UsageError

Results = list[tuple[Any, ...]]
"""What `reset` and then each `step` returned."""


class Recorder:
    """Checks and keeps what a layer returns, before the wrappers around it can trip over it."""

    def __init__(self, layer: Any) -> None:
        self.results: Results = []
        self._reset, self._step, layer.reset, layer.step = layer.reset, layer.step, self.reset, self.step

    def replay(self, results: Iterator[tuple[Any, ...]]) -> None:
        """From now on, in place of the layer."""
        self._reset = self._step = lambda *_, **__: _copied(next(results))

    def reset(self, **options: Any) -> Any:
        try:
            result = self._reset(**options)
        except TypeError as error:
            if "unexpected keyword argument" not in str(error) or "reset" not in str(error):
                raise
            raise UsageError(f"{error}. Write it as reset(self, *, seed=None, options=None).") from error
        self.results = [_copied(checked_reset(result))]
        return result

    def step(self, action: Any) -> Any:
        self.results.append(_copied(checked_step(result := self._step(action))))
        return result


def _copied(result: tuple[Any, ...]) -> tuple[Any, ...]:
    return copy.deepcopy(result[0]), *result[1:-1], dict(result[-1])


def scored_layer(
    layers: Sequence[Any], recorders: Sequence[Recorder], episode: Sequence[Results], reseeded: Callable[[], Any]
) -> int:
    """How many wrappers lie above the reward that is the score. Refuses those with which no result would be right."""
    scored, parts_of_the_task = 0, []
    for index, layer in enumerate(layers[:-1]):
        is_only_for_learning = wrappers.changes_reward(layer)
        if not wrappers.is_shipped(type(layer)):
            start, *steps = episode[index + 1]
            shown = [start, *((step[0], 1.0 + number % 3, *step[2:]) for number, step in enumerate(steps))]  # never 0
            first, second = (_shown(layer, recorders[index : index + 2], shown, reseeded) for _ in range(2))
            if not same([result[0] for result in first], [result[0] for result in second]):
                raise wrappers.refusal_of_statistics(layer)
            rewards, again, given = (
                [step[1] for step in each[1:]] for each in (first, second, recorders[index + 1].results)
            )
            is_only_for_learning |= not same(rewards, again)
            if not is_only_for_learning and len(rewards) == len(given) and not np.allclose(rewards, given):
                parts_of_the_task.append(layer)
        if is_only_for_learning and parts_of_the_task:
            outer, inner = type(parts_of_the_task[0]).__name__, type(layer).__name__
            raise UsageError(
                f"The score is the reward beneath {inner}, which would leave out what {outer} adds. List {outer} first."
            )
        scored = index + 1 if is_only_for_learning else scored
    return scored


def _shown(layer: Any, recorders: Sequence[Recorder], inner: Results, reseeded: Callable[[], Any]) -> Results:
    """What the wrapper makes of these results, for as long as it can go on with them."""
    own, beneath = recorders
    beneath.replay(iter(inner))
    own.results = []
    with reseeded(), suppress(Exception):
        layer.action_space.seed(0)
        layer.reset(seed=0)
        for _ in inner:
            layer.step(layer.action_space.sample())
    return own.results


def same(first: Any, second: Any) -> bool:
    """Of dicts, in the keys that both have."""
    if isinstance(first, dict) and isinstance(second, dict):
        return all(same(first[key], second[key]) for key in first.keys() & second.keys())
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(same, first, second, strict=True))
    if isinstance(first, list | tuple | dict) or isinstance(second, list | tuple | dict):
        return False
    return bool(np.array_equal(first, second) or (np.any(first != first) and np.any(second != second)))  # or NaN
