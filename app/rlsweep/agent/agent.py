"""A saved agent, for use from Python."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rlsweep.agent.saved import Saved
from rlsweep.envs.stacking import pushed, repeated
from rlsweep.streams import Streams
from rlsweep.training.finding import Which


class Agent:
    """Takes an environment's own observations, and gives actions that it accepts."""

    def __init__(self, saved: Saved, seed: int = 0) -> None:
        self._policy, self._spaces = saved.policy(), saved.spaces
        self.observation_space, self.action_space = self._spaces.observation_space, self._spaces.action_space
        self._streams = Streams([seed], "agent") if saved.job.evaluation.sample_actions else None
        self.reset()

    def reset(self) -> None:
        """Call it between episodes, to wipe the agent's memory and its earlier frames."""
        self._memory = self._policy.blank_memory(self._spaces.agents)
        self._stack: np.ndarray | None = None
        self._absent = np.ones((1, self._spaces.agents), bool)

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        """For a team, each argument and the result are dicts by agent. For LiftSim they have a row for each car."""
        spaces, several = self._spaces, self._spaces.agents > 1
        if spaces.mask_key and action_mask is not None:
            raise ValueError("This agent takes its action mask from the observation.")
        if not spaces.mask_key and (spaces.mask is None) != (action_mask is None):
            raise ValueError(f"This agent was trained {'with' if spaces.mask else 'without'} an action mask to pass.")
        if spaces.agent_names:
            return self._act_as_a_team(observation, action_mask or {})
        rows = observation if several else [observation]
        masks = action_mask if several and action_mask is not None else [action_mask] * len(rows)
        actions = self._act_on_rows(rows, masks, np.zeros((1, len(rows)), bool))
        return np.array(actions) if several else actions[0]

    def _act_as_a_team(self, observations: Mapping[Any, Any], masks: Mapping[Any, Any]) -> dict[Any, Any]:
        names = self._spaces.agent_names
        if not isinstance(observations, Mapping) or observations.keys() - names:
            raise ValueError(f"This agent takes a dict with the observations of any of {list(names)}.")
        if not observations:
            return {}
        rows = [observations.get(name, next(iter(observations.values()))) for name in names]
        absent = np.array([[name not in observations for name in names]])
        actions = self._act_on_rows(rows, list(map(masks.get, names)), absent)
        return {name: action for name, action in zip(names, actions, strict=True) if name in observations}

    def _act_on_rows(self, rows: Sequence[Any], masks: Sequence[Any], absent: np.ndarray) -> Any:
        spaces = self._spaces
        frame = np.array([list(map(spaces.encode_observation, rows, masks, strict=True))], spaces.observation_dtype)
        if not np.isfinite(frame).all():
            raise ValueError("The observation has a NaN or infinite value.")
        if spaces.frames > 1:
            before = repeated(frame, spaces.frames) if self._stack is None else self._stack
            frame = self._stack = pushed(before, frame, self._absent)
        action, self._memory = self._policy.act(frame, self._memory, self._streams)
        if self._memory is not None and absent.any():
            self._memory[absent] = 0
        self._absent = absent
        return spaces.decode_actions(action[0])


def load(
    run: str | Path,
    checkpoint: Which | None = None,
    sample: bool | None = None,
    seed: int = 0,
    runs_dir: str | Path = "runs",
) -> Agent:
    """From a run's folder or name, a checkpoint file or an MLflow run id; by default the latest checkpoint.

    It samples its actions if its evaluation did, unless `sample` says otherwise.
    """
    return Agent(Saved.find(run, checkpoint, runs_dir, playing=False).evaluated(sample_actions=sample), seed)
