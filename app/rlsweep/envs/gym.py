"""Registers the built-in simulators with Gymnasium: `gymnasium.make("rlsweep.envs.gym:LiftSim-v0")`, or `Economy-v0`.

Their reward is the score. Keyword arguments are the settings of conf/environment/.
"""

from importlib.resources import files
from typing import Any

import gymnasium
import numpy as np
import yaml
from gymnasium.vector.utils import batch_space

from rlsweep import envs
from rlsweep.streams import Streams


class OneCopy(gymnasium.Env[Any, Any]):
    """If it has several agents, observations and actions have a row for each."""

    def __init__(self, environment: envs.Environment, render_mode: str | None = None) -> None:
        self._envs: Any = environment.make(1, 1, 1)
        self._spaces, self.render_mode = environment.spaces(), render_mode
        self.observation_space, self.action_space = self._spaces.observation_space, self._spaces.action_space
        if self._spaces.agents > 1:
            self.observation_space = batch_space(self.observation_space, self._spaces.agents)
            self.action_space = batch_space(self.action_space, self._spaces.agents)

    def _split(self, observation: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        shape, mask = self.observation_space.shape or (), self._spaces.mask
        features = observation[:, :, : shape[-1]].reshape(shape).copy()
        if mask is None:
            return features, {}
        masks = self._spaces.allowed(observation)[0].astype(np.int8)
        return features, {"action_mask": tuple(masks) if len(masks) > 1 else masks[0]}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._envs.reset(Streams([int(self.np_random.integers(2**63))], "envs"))
        return self._split(self._envs.observation)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        action, tally = np.asarray(action, np.int64).reshape(1, self._spaces.agents, 1), self._envs.episodes
        if action.min() < 0 or action.max() >= self._spaces.choices[0]:  # compiled code would read out of bounds
            raise ValueError(f"{action.ravel()} is not in {self.action_space}")
        before = tally.score.item()
        step = self._envs.step(action)
        finished = envs.whole_episodes(tally.drain())
        score = finished["score"].item() if len(finished) else tally.score.item()
        observation, info = self._split(step.final_observation)
        return observation, score - before, bool(step.terminated.any()), bool(finished["truncated"].any()), info


def _defaults(name: str) -> dict[str, Any]:
    config = yaml.safe_load((files("rlsweep_conf") / f"environment/{name}.yaml").read_bytes())
    return {key: value for key, value in config.get("environment", config).items() if key != "_target_"}


class LiftSim(OneCopy):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        as_published: dict[str, Any] = {"view": "baseline", "decision_interval": 1, "staggered": False}
        super().__init__(envs.LiftSim(**_defaults("liftsim") | as_published | settings), render_mode)

    def render(self) -> Any:
        return self._envs.picture() if self.render_mode else None


class Economy(OneCopy):
    def __init__(self, render_mode: None = None, **settings: Any) -> None:
        super().__init__(envs.Economy(**_defaults("economy") | settings))


gymnasium.register("LiftSim-v0", f"{__name__}:LiftSim")
gymnasium.register("Economy-v0", f"{__name__}:Economy")
