"""The Python API."""

from pathlib import Path
from typing import Any

import numpy as np

from rlsweep.agent.saved import Saved, Which
from rlsweep.streams import Streams


class Agent:
    """Takes an environment's own observations, and gives actions that it accepts."""

    def __init__(self, saved: Saved, seed: int = 0) -> None:
        self._policy, self._spaces = saved.policy(), saved.spaces
        self.observation_space, self.action_space = self._spaces.observation_space, self._spaces.action_space
        self._streams = Streams([seed], "agent") if saved.job.evaluation.sample_actions else None
        self.reset()

    def reset(self) -> None:
        """Call it between episodes, to wipe a recurrent agent's memory."""
        self._memory = self._policy.blank_memory(self._spaces.agents)

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        """Where the environment has several agents, each argument and the result have a row for each."""
        spaces, several = self._spaces, self._spaces.agents > 1
        if spaces.mask_key and action_mask is not None:
            raise ValueError("This agent takes its action mask from the observation.")
        if not spaces.mask_key and (spaces.mask is None) != (action_mask is None):
            raise ValueError(f"This agent was trained {'with' if spaces.mask else 'without'} an action mask to pass.")
        rows = observation if several else [observation]
        masks = action_mask if several and action_mask is not None else [action_mask] * len(rows)
        encoded = np.array([list(map(spaces.encode_observation, rows, masks))], spaces.observation_dtype)
        if not np.isfinite(encoded).all():
            raise ValueError("The observation has a NaN or infinite value.")
        action, self._memory = self._policy.act(encoded, self._memory, self._streams)
        actions = spaces.decode_actions(action[0])
        return np.array(actions) if several else actions[0]


def load(
    run: str | Path,
    checkpoint: Which | None = None,
    sample: bool | None = None,
    seed: int = 0,
    runs_dir: str | Path = "runs",
) -> Agent:
    """From a run's folder, a checkpoint file or an MLflow run id; by default the latest checkpoint.

    It samples its actions if its evaluation did, unless `sample` says otherwise.
    """
    return Agent(Saved.find(run, checkpoint, runs_dir).evaluated(sample_actions=sample), seed)
