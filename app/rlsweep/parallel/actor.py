"""An actor: a process that plays its share of the environments whenever the learner says."""

from typing import Any

import numpy as np
import torch

from rlsweep.accelerate import new_backend
from rlsweep.errors import UsageError, describe
from rlsweep.experience import RolloutWorker
from rlsweep.nn import ActorCritic
from rlsweep.parallel import pool, processes
from rlsweep.parallel.actors import ActorSetup, Cluster, as_arrays
from rlsweep.parallel.link import LEARNER, Link, LinkError, Peer
from rlsweep.state import State
from rlsweep.streams import Streams

_LONGEST_SILENCE = 6 * 3600  # seconds; the learner may be evaluating, and its death closes the connection anyway


class Actor:
    def __init__(self, setup: ActorSetup) -> None:
        self._setup, self._started = setup, False

    def start(self, checksum: int, first: int, end: int, options: dict[str, Any]) -> None:
        """On the environments from `first` up to `end`."""
        (environment, network), seeds = self._setup, options["seeds"]
        if checksum != self._setup.checksum:
            raise UsageError("its environment or network is not the learner's. Run the same command on every machine.")
        backend = new_backend("cpu", options["tuned"], options["bf16"])
        envs, streams = environment.make(len(seeds), end - first, 1), Streams(seeds, "envs", options["first_step"])
        streams.uniform(first)  # the draws of the other actors' environments
        envs.reset(streams)
        start = torch.zeros(len(seeds), 1), Streams(seeds, "weights")
        self._policy = ActorCritic(network, environment.spaces(), options["normalise"], *start, backend)
        self._worker, self._started = RolloutWorker(envs, self._policy, backend), True

    def play(self, weights: dict[str, np.ndarray], noise: np.ndarray) -> tuple[Any, int, dict[int, str]]:
        """The trajectory, the steps so far, and why any run has failed."""
        _overwrite(self._policy.state, weights)
        played = self._worker.play(noise)
        faults = {run: describe(error) for run, error in self._worker.faults.items()}
        return played._replace(episodes=played.episodes.view(np.int64)), self._worker.steps, faults

    def save(self) -> dict[str, np.ndarray]:
        return as_arrays(self._worker.state)

    def load(self, state: dict[str, np.ndarray]) -> None:
        _overwrite(self._worker.state, state)

    def close(self) -> None:
        if self._started:
            self._worker.close()


def _overwrite(state: State, arrays: dict[str, np.ndarray]) -> None:
    for name, value in state.items():
        torch.as_tensor(value).copy_(torch.from_numpy(arrays[name]))


def act(channel: processes.Channel, setup: ActorSetup, cluster: Cluster, rank: int, meeting_file: str | None) -> None:
    """Tells its parent why it ended, unless the learner said to stop."""
    torch.set_flush_denormal(True)
    try:
        link = Link(rank, cluster.actors + 1, meeting_file, cluster.interface, cluster.timeout)
        pool.serve(Peer(link, LEARNER, _LONGEST_SILENCE), lambda: Actor(setup))
    except Exception as error:
        channel.send(f"it lost the learner: {error}" if isinstance(error, LinkError) else describe(error))
