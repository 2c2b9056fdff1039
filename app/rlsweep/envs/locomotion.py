"""Gymnasium's HalfCheetah-v5 and Hopper-v5, with the whole batch stepped by one call to MuJoCo.

The solver starts each step cold, where Gymnasium's starts from its last answer. The two agree to the solver's
tolerance, and here positions and velocities are the whole state, so a saved run carries on exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal, NamedTuple

import numpy as np
from gymnasium import spaces

from rlsweep.envs.episodes import EpisodeTally
from rlsweep.envs.gymnasium_adapter import Gymnasium
from rlsweep.envs.interface import Step
from rlsweep.envs.mujoco_warnings import keep_out_of_files, mujoco
from rlsweep.envs.spaces import Spaces
from rlsweep.jit import kernel
from rlsweep.state import State, combine
from rlsweep.streams import Streams, next_normal, next_uniform

_TIME_LIMIT = 1000
_X, _HEIGHT, _PITCH = 1, 2, 3  # places in MuJoCo's state, which is the time, the positions and the velocities


class _Task(NamedTuple):
    substeps: int
    control_cost: float
    start_noise: float
    normal_start_velocity: bool
    observed_speed_limit: float = np.inf
    is_upright: Callable[[np.ndarray], np.ndarray] | None = None
    """If given, staying upright pays 1 a step and falling ends the episode."""


def _hopper_is_upright(state: np.ndarray) -> np.ndarray:
    sane = (np.abs(state[..., _PITCH:]) < 100).all(-1)
    return sane & (state[..., _HEIGHT] > 0.7) & (np.abs(state[..., _PITCH]) < 0.2)


_TASKS = {
    "half_cheetah": _Task(5, 0.1, 0.1, normal_start_velocity=True),
    "hopper": _Task(4, 1e-3, 5e-3, normal_start_velocity=False, observed_speed_limit=10, is_upright=_hopper_is_upright),
}


@kernel
def _restart(
    state: np.ndarray, length: np.ndarray, positions: np.ndarray, pose: np.ndarray, noise: float, normal_velocity: bool
) -> None:
    for run, env in np.ndindex(length.shape):
        if length[run, env] == 0:
            state[run, env, 0] = 0
            for index in range(state.shape[2] - 1):
                is_normal = normal_velocity and index >= len(pose)
                draw = next_normal(positions[run], env) if is_normal else 2 * next_uniform(positions[run], env) - 1
                state[run, env, 1 + index] = (pose[index] if index < len(pose) else 0) + noise * draw


@dataclass(frozen=True)
class Locomotion:
    name: Literal["half_cheetah", "hopper"]

    def model(self) -> mujoco.MjModel:
        keep_out_of_files()
        model = mujoco.MjModel.from_xml_string((files("gymnasium") / f"envs/mujoco/assets/{self.name}.xml").read_text())
        for stage in "SENSOR", "EQUALITY", "FRICTIONLOSS", "MIDPHASE":  # these models give them nothing to do
            model.opt.disableflags |= getattr(mujoco.mjtDisableBit, f"mjDSBL_{stage}").value
        return model

    def spaces(self) -> Spaces:
        model = self.model()
        low, high = model.actuator_ctrlrange.T.astype(np.float32)
        return Spaces(spaces.Box(-np.inf, np.inf, (model.nq - 1 + model.nv,), np.float64), spaces.Box(low, high))

    @property
    def for_filming(self) -> Gymnasium:
        return Gymnasium(self.name, f"{self.name.title().replace('_', '')}-v5", {}, ()).for_filming

    def make(self, runs: int, copies: int, threads: int) -> "LocomotionEnvs":
        return LocomotionEnvs(self.model(), _TASKS[self.name], runs, copies)


class LocomotionEnvs:
    resumable = True

    def __init__(self, model: mujoco.MjModel, task: _Task, runs: int, copies: int) -> None:
        from mujoco.rollout import Rollout

        self._model, self._data, self._task, self._rollout = model, [mujoco.MjData(model)], task, Rollout()
        self._pose, self._step_seconds = model.qpos0.copy(), task.substeps * model.opt.timestep
        self.physics = np.zeros((runs, copies, 1 + model.nq + model.nv))
        self.episodes = EpisodeTally(runs, copies)
        self.faults: dict[int, BaseException] = {}

    @property
    def state(self) -> State:
        own = {"physics": self.physics, "observation": self.observation, "chance": self._chance}
        return {**own, **combine(episodes=self.episodes)}

    def reset(self, streams: Streams) -> None:
        self._chance = streams.split(self.physics.shape[1])
        self.episodes.restart()
        self._start_new_episodes()

    def _start_new_episodes(self) -> None:
        noise = self._task.start_noise, self._task.normal_start_velocity
        _restart(self.physics, self.episodes.length, self._chance, self._pose, *noise)
        self.observation = self._observe()

    def _observe(self) -> np.ndarray:
        observation = self.physics[..., _HEIGHT:].astype(np.float32)
        if (limit := self._task.observed_speed_limit) < np.inf:
            velocity = observation[..., len(self._pose) - 1 :]
            velocity.clip(-limit, limit, out=velocity)
        return observation

    def _simulate(self, before: np.ndarray, control: np.ndarray) -> np.ndarray:
        count, substeps = len(before), self._task.substeps
        path, held = np.empty((count, substeps, before.shape[1])), control[:, None].repeat(substeps, 1)
        self._rollout.rollout(
            [self._model] * count, self._data, before, held, nstep=substeps, state=path, skip_checks=True
        )
        return path[:, -1]

    def step(self, action: np.ndarray, wanted: np.ndarray | None = None) -> Step:
        task, shape = self._task, self.episodes.length.shape
        wanted = np.ones(shape, bool) if wanted is None else wanted
        before, control = self.physics[wanted], action[wanted].astype(np.float64)
        self.physics[wanted] = after = self._simulate(before, control)
        reward, terminated = np.zeros(shape), np.zeros(shape, bool)
        speed = (after[:, _X] - before[:, _X]) / self._step_seconds
        reward[wanted] = speed - task.control_cost * (control * control).sum(1)
        if task.is_upright:
            upright = task.is_upright(self.physics)
            reward += upright & wanted
            terminated = ~upright & wanted
        truncated = (self.episodes.length + 1 >= _TIME_LIMIT) & wanted
        self.episodes.add(reward, terminated, truncated)
        self.observation = final = self._observe()
        if not self.episodes.length.all():
            self._start_new_episodes()
        return Step(reward.astype(np.float32), terminated, truncated, final)

    def close(self) -> None:
        self._rollout.close()
