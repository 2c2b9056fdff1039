"""Gymnasium's HalfCheetah-v5 and Hopper-v5, with the whole batch stepped by one call to MuJoCo.

The solver starts each step cold, where Gymnasium's starts from its last answer. The two agree to the solver's
tolerance, and here positions and velocities are the whole state, so a saved run carries on exactly.
"""

import warnings
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal, NamedTuple

import numpy as np
from gymnasium import spaces

from rlsweep.envs.adapters.gymnasium_settings import Gymnasium
from rlsweep.envs.interface import Environment, Step
from rlsweep.envs.mujoco_hooks import keep_out_of_files, mujoco, stop_profiling
from rlsweep.envs.physics import PhysicsEnvs
from rlsweep.envs.spaces import Spaces
from rlsweep.jit import helper, kernel
from rlsweep.streams import next_normal, next_uniform

_TIME_LIMIT = 1000
_COPIES_WORTH_A_THREAD = 16
_X, _HEIGHT, _PITCH = 1, 2, 3  # places in MuJoCo's state, which is the time, the positions and the velocities


class _Task(NamedTuple):
    substeps: int
    control_cost: float
    start_noise: float
    normal_start_velocity: bool
    observed_speed_limit: float = np.inf
    must_stand: bool = False
    """Staying upright pays 1 a step, and falling ends the episode."""


_TASKS = {
    "half_cheetah": _Task(5, 0.1, 0.1, normal_start_velocity=True),
    "hopper": _Task(4, 1e-3, 5e-3, normal_start_velocity=False, observed_speed_limit=10, must_stand=True),
}


@helper
def _is_upright(state: np.ndarray) -> bool:
    sane = True
    for value in state[_PITCH:]:
        sane &= abs(value) < 100
    return sane and state[_HEIGHT] > 0.7 and abs(state[_PITCH]) < 0.2


@kernel
def _set_out(
    state: np.ndarray, action: np.ndarray, wanted: np.ndarray, starts: np.ndarray, controls: np.ndarray
) -> int:
    """Fill the first rows of MuJoCo's inputs with the wanted copies, and count them."""
    count = 0
    for run, env in np.ndindex(wanted.shape):
        if wanted[run, env]:
            for index in range(state.shape[2]):
                starts[count, index] = state[run, env, index]
            for substep, index in np.ndindex(controls.shape[1:]):
                controls[count, substep, index] = action[run, env, index]
            count += 1
    return count


@kernel
def _arrive(
    paths: np.ndarray,
    controls: np.ndarray,
    wanted: np.ndarray,
    length: np.ndarray,
    rules: tuple[float, float, bool],
    state: np.ndarray,
    reward: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
) -> None:
    (seconds, control_cost, must_stand), count = rules, 0
    for at in np.ndindex(wanted.shape):
        if wanted[at]:
            after, effort = paths[count, -1], 0.0
            for control in controls[count, 0]:
                effort += control * control
            upright = must_stand and _is_upright(after)
            reward[at] = (after[_X] - state[at][_X]) / seconds - control_cost * effort + upright
            terminated[at], truncated[at] = must_stand and not upright, length[at] + 1 >= _TIME_LIMIT
            for index in range(len(after)):
                state[at][index] = after[index]
            count += 1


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


def _list_contacts_with_floor(spec: mujoco.MjSpec) -> None:
    """Spares the search for collisions, where parts touch only the floor and are all of its material."""
    floor, *parts = spec.geoms
    material = {"friction": floor.friction[[0, 0, 1, 2, 2]], "solref": floor.solref, "solimp": floor.solimp}
    for part in parts:
        spec.add_pair(geomname1=floor.name, geomname2=part.name, condim=floor.condim, **material)
        part.contype = 0
    floor.contype = floor.conaffinity = 0


@dataclass(frozen=True)
class Locomotion(Environment):
    name: Literal["half_cheetah", "hopper"]

    def model(self) -> mujoco.MjModel:
        keep_out_of_files()
        spec = mujoco.MjSpec.from_string((files("gymnasium") / f"envs/mujoco/assets/{self.name}.xml").read_text())
        for unseen in *spec.cameras, *spec.lights:
            spec.delete(unseen)
        if self.name == "half_cheetah":
            _list_contacts_with_floor(spec)
        with warnings.catch_warnings(action="ignore"):  # about Gymnasium's file, so nothing that a user can act on
            model = spec.compile()
        for stage in "SENSOR", "EQUALITY", "FRICTIONLOSS", "MIDPHASE", "ISLAND":  # these models give them nothing to do
            model.opt.disableflags |= getattr(mujoco.mjtDisableBit, f"mjDSBL_{stage}").value
        return model

    def spaces(self) -> Spaces:
        model = self.model()
        low, high = model.actuator_ctrlrange.T.astype(np.float32)
        return Spaces(spaces.Box(-np.inf, np.inf, (model.nq - 1 + model.nv,), np.float64), spaces.Box(low, high))

    @property
    def for_filming(self) -> Gymnasium:
        return Gymnasium(self.name, f"{self.name.title().replace('_', '')}-v5", {}, ()).for_filming

    def make(self, runs: int, copies: int, threads: int) -> LocomotionEnvs:
        return LocomotionEnvs(self.model(), _TASKS[self.name], runs, copies, threads)


class LocomotionEnvs(PhysicsEnvs):
    def __init__(self, model: mujoco.MjModel, task: _Task, runs: int, copies: int, threads: int) -> None:
        from mujoco.rollout import Rollout

        size = 1 + model.nq + model.nv
        super().__init__(runs, copies, size)
        stop_profiling()
        threads = max(1, min(threads, runs * copies // _COPIES_WORTH_A_THREAD))
        self._model, self._task, self._data = model, task, [mujoco.MjData(model) for _ in range(threads)]
        self._rollout = Rollout(nthread=threads if threads > 1 else 0)
        self._pose, self._everywhere = model.qpos0.copy(), np.ones((runs, copies), bool)
        self._rules = task.substeps * model.opt.timestep, task.control_cost, task.must_stand
        self._starts, self._paths = np.empty((runs * copies, size)), np.empty((runs * copies, task.substeps, size))
        self._controls = np.empty((runs * copies, task.substeps, model.nu))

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

    def step(self, action: np.ndarray, wanted: np.ndarray | None = None) -> Step:
        wanted, length = self._everywhere if wanted is None else wanted, self.episodes.length
        count = _set_out(self.physics, np.ascontiguousarray(action, np.float32), wanted, self._starts, self._controls)
        inputs, paths = (self._starts[:count], self._controls[:count]), self._paths[:count]
        self._rollout.rollout(
            [self._model] * count, self._data, *inputs, nstep=self._task.substeps, state=paths, skip_checks=True
        )
        reward, terminated, truncated = (
            np.zeros(length.shape),
            np.zeros(length.shape, bool),
            np.zeros(length.shape, bool),
        )
        _arrive(paths, self._controls, wanted, length, self._rules, self.physics, reward, terminated, truncated)
        self.observation = self._observe()
        return self._conclude(reward, terminated, truncated)

    def close(self) -> None:
        self._rollout.close()
