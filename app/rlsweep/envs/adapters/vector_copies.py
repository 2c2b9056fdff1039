"""Copies that are stepped as a batch: each run has a vector environment of its own."""

import itertools
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from rlsweep import generators
from rlsweep.envs import nested
from rlsweep.envs.adapters.copies import NO_ROWS, Moved, Recipe, Slot, joined
from rlsweep.envs.adapters.info import EpisodeInfo
from rlsweep.envs.adapters.instance import Instance
from rlsweep.envs.adapters.vector import Batch, Info, batched
from rlsweep.envs.spaces import Spaces
from rlsweep.errors import UsageError
from rlsweep.parallel import stalls


class _Codec:
    """`Spaces.encode_observation` and `decode_actions` for a whole batch."""

    def __init__(self, spaces: Spaces, count: int) -> None:
        self._spaces, self._count = spaces, count
        self._layout = nested.Layout(batch_space(spaces.observation_space, count), "observation")
        self._leaves = [
            (key, leaf, nested.one_hot_ranges(leaf)) for key, leaf in nested.leaves(spaces.observation_space)
        ]

    def observations(self, observation: Any, masks: Any) -> np.ndarray:
        spaces, arrays = self._spaces, self._layout.arrays(observation)
        plain: np.ndarray
        if spaces.pixels:
            plain = np.array(
                arrays[0].transpose(0, 3, 1, 2) if spaces.channels_last else arrays[0], np.uint8, order="C"
            )
        else:
            plain = np.concatenate(list(map(self._flat, arrays, self._leaves, strict=True)), 1, dtype=np.float32)
            plain = plain if spaces.units is None else plain / spaces.units
        if spaces.mask is None:
            return plain.reshape(self._count, *spaces.observation_shape)
        if spaces.mask_key:
            parts = spaces.mask_parts(spaces.mask_in(observation))
            masks = np.concatenate([np.reshape(part, (self._count, -1)) for part in parts], 1)
        elif not isinstance(masks, np.ndarray) or masks.dtype == object:
            masks = np.stack([spaces.flat_mask(mask) for mask in masks])
        return spaces.with_masks(plain.reshape(self._count, -1), masks.reshape(self._count, -1))

    def _flat(self, array: np.ndarray, leaf: tuple[str, nested.Space, list[tuple[int, int]]]) -> np.ndarray:
        (key, space, ranges), values = leaf, array.reshape(self._count, -1)
        if not ranges:
            return values
        hot = [values[:, [at]] == np.arange(first, first + count) for at, (first, count) in enumerate(ranges)]
        if not all(each.any(1).all() for each in hot):
            raise nested.Mismatch(f"observation{key}", space, f"{nested.shown(array)}, which is not in it")
        return np.concatenate(hot, 1)

    def actions(self, action: np.ndarray) -> Any:
        spaces, space = self._spaces, self._spaces.action_space
        if isinstance(space, gymnasium.spaces.Discrete):
            return (action[:, 0] + space.start).astype(space.dtype)
        if isinstance(space, gymnasium.spaces.Dict | gymnasium.spaces.Tuple):
            return batched(space, spaces.decode_actions(action))
        return np.asarray(spaces.decode_actions(action))


class _BatchInstance(Instance):
    env: Any

    @stalls.watched("step()")
    def step_all(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]:
        return self._call(self.env.step, actions)

    @stalls.watched("reset()")
    def reset_some(self, where: np.ndarray) -> tuple[Any, Info]:
        return self._call(self.env.reset, where=where)


class _OfOneRun:
    def __init__(self, recipe: Recipe, slots: Sequence[Slot]) -> None:
        self._recipe, self.run, self.count = recipe, slots[0].run, len(slots)
        spaces = recipe.handling.spaces
        self._codec, self._infos = _Codec(spaces, self.count), [EpisodeInfo(recipe.summaries) for _ in slots]
        self._observation = np.zeros((self.count, *spaces.observation_shape), spaces.observation_dtype)
        self._resetting, self._info = np.zeros(self.count, bool), dict[str, Any]()
        self.instance: Any = None

    def unmoved(self) -> Moved:
        return Moved.still(self._observation, int(self._recipe.handling.spaces.idles))

    def reset(self, seeds: np.ndarray) -> Moved:
        recipe, seed = self._recipe, int(seeds[0])
        if recipe.handling.built_by_chance:
            self.close()
        self.instance = self.instance or _BatchInstance(
            lambda: recipe.make_batch(self.count), self.run, seed, recipe.plain
        )
        self._observation, self._resetting = self._encode(*self.instance.reset(seed)), np.zeros(self.count, bool)
        for info in self._infos:
            info.restart()
        return self.unmoved()

    def _encode(self, observation: Any, info: Info) -> np.ndarray:
        source, masks = self._recipe.handling.mask, None
        if source and source.place == "method":
            masks = self.instance.env.mask_method(source.key[0])()
        elif source and source.place == "info":
            masks = info.get(source.key[0], [None] * self.count)  # which may be left out when all have ended
        return self._codec.observations(observation, masks)

    def step(self, action: np.ndarray) -> Moved:
        batch: Batch = self.instance.env
        observation, reward, terminated, truncated, info = self.instance.step_all(self._codec.actions(action))
        final = self._observation = self._encode(observation, info)
        ended, rows, self._info = terminated | truncated, NO_ROWS, dict(info)
        idle, endings = self._resetting, np.flatnonzero(ended).tolist()
        last_infos: dict[int, Info] = {}
        if batch.mode is AutoresetMode.NEXT_STEP:
            if np.count_nonzero(idle & (ended | (reward != 0))):
                raise UsageError(
                    "The step after an episode's end had a reward or ended too, so it was no reset. If it resets in "
                    'the same step, set its metadata["autoreset_mode"] to SAME_STEP.'
                )
            rows, self._resetting = np.stack([reward, terminated | idle, truncated, idle], 1)[:, :, None], ended
        elif endings and batch.mode is AutoresetMode.SAME_STEP:
            final = final.copy()
            for row in endings:
                last, last_infos[row] = batch.ending(info, row, bool(truncated[row] and not terminated[row]))
                if last is not None:
                    final[row] = self._encode_last(last, last_infos[row])
        elif endings:
            self._observation = self._restarted(final, ended)
        readings = self._readings(endings, last_infos, idle) if info else []
        return Moved(reward, reward.copy(), terminated, truncated, final, self._observation, rows, readings, {})

    def _encode_last(self, observation: Any, info: Info) -> np.ndarray:
        source = self._recipe.handling.mask
        mask = info.get(source.key[0]) if source and source.place == "info" else None
        return self._recipe.handling.spaces.encode_observation(observation, mask)

    def _restarted(self, final: np.ndarray, ended: np.ndarray) -> np.ndarray:
        spaces, fresh = self._recipe.handling.spaces, self._encode(*self.instance.reset_some(ended))
        changed = (fresh != final).reshape(self.count, -1)[~ended, : spaces.mask.start if spaces.mask else None]
        if len(changed) and changed.any(1).all():
            raise UsageError('It has no autoreset, so its reset must leave alone all but options["reset_mask"].')
        fresh[~ended] = final[~ended]
        return fresh

    def _readings(self, endings: list[int], last_infos: dict[int, Info], idle: np.ndarray) -> list[Any]:
        """A copy's info is taken apart only where it is needed, as that takes longer than its step."""
        every_step, batch, readings = bool(self._infos[0].summaries), self.instance.env, []
        for row in np.flatnonzero(~idle).tolist() if every_step else endings:
            self._infos[row].add(last_infos[row] if row in last_infos else batch.row_of(self._info, row))
        for row in endings:
            readings += [(self.run, row, *reading) for reading in self._infos[row].readings().items()]
            self._infos[row].restart()
        return readings

    def cut_short(self, where: np.ndarray) -> Moved:
        moved = self.unmoved()
        for row in np.flatnonzero(where).tolist() if self.instance else ():
            self._infos[row].last = self.instance.env.row_of(self._info, row)
            moved.readings.extend((self.run, row, *reading) for reading in self._infos[row].readings().items())
        return moved

    def close(self) -> None:
        instance, self.instance = self.instance, None
        if instance:
            instance.close()


class VectorCopies:
    """As `Copies`, but a copy that is not wanted steps too if another of its run is."""

    def __init__(self, recipe: Recipe, slots: Sequence[Slot]) -> None:
        self._runs = [_OfOneRun(recipe, list(own)) for _, own in itertools.groupby(slots, lambda slot: slot.run)]
        self._lent = nullcontext if recipe.plain else generators.lent

    def _each(self, method: Any, values: np.ndarray, wanted: np.ndarray | None = None) -> Moved:
        parts, count = [], self._runs[0].count
        with self._lent():
            for start, run in zip(range(0, len(values), count), self._runs, strict=True):
                try:
                    moves = wanted is None or wanted[start : start + count].any()
                    parts.append(method(run, values[start : start + count]) if moves else run.unmoved())
                except (Exception, stalls.Stalled) as error:
                    parts.append(run.unmoved()._replace(faults={run.run: error}))
        return joined(parts)

    def reset(self, seeds: np.ndarray) -> Moved:
        return self._each(_OfOneRun.reset, seeds)

    def step(self, action: np.ndarray, wanted: np.ndarray, restart: bool) -> Moved:
        return self._each(_OfOneRun.step, action, wanted)

    def cut_short(self, where: np.ndarray) -> Moved:
        return self._each(_OfOneRun.cut_short, where)

    def picture(self) -> Any:
        return self._runs[0].instance.env.picture()

    def close(self) -> None:
        for run in self._runs:
            run.close()
