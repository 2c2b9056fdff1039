"""The learner's side of distributed collection. `actor.py` has the other."""

import itertools
import tempfile
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from rlsweep import processes
from rlsweep.envs import EPISODE, Environment
from rlsweep.experience.link import LEARNER, Link, LinkError, Message
from rlsweep.experience.player import Trace
from rlsweep.nn import ActorCritic, Network
from rlsweep.state import State


class Cluster(NamedTuple):
    actors: int
    local: bool
    """Whether the learner starts them. If not, torchrun has."""
    interface: str | None
    timeout: float


class Stage(NamedTuple):
    """What an actor must have from its own command, because only numbers come from the learner."""

    environment: Environment
    network: Network

    @property
    def checksum(self) -> int:
        return zlib.crc32(repr(self).encode())


class ActorError(Exception):
    pass


class Actors:
    """Each plays a share of the environment's copies, and gets the newest weights with every order."""

    def __init__(
        self, cluster: Cluster, stage: Stage, policy: ActorCritic, copies: int, set_up: dict[str, Any]
    ) -> None:
        """`set_up` has the other arguments of `actor.Actor`."""
        self._policy, self._timeout, self._copies = policy, cluster.timeout, copies
        self._edges = [copies * actor // cluster.actors for actor in range(cluster.actors + 1)]
        self._ranks = range(1, cluster.actors + 1)
        self._workers: dict[int, processes.Worker] = {}
        self._folder = tempfile.TemporaryDirectory()
        self._link: Link | None = None
        self._state: dict[str, np.ndarray] = {}
        self._state_is_here = False
        self._steps = 0
        self.faults: dict[int, BaseException] = {}
        try:
            meeting = str(Path(self._folder.name) / "store") if cluster.local else None
            for rank in self._ranks if cluster.local else ():
                self._workers[rank] = processes.Worker("rlsweep.experience.actor:serve", stage, cluster, rank, meeting)
            self._link = Link(LEARNER, cluster.actors + 1, meeting, cluster.interface, cluster.timeout)
            shares = itertools.pairwise(self._edges)
            self._ask([Message({**set_up, "checksum": stage.checksum, "share": share}, {}) for share in shares])
        except BaseException:
            self.close()
            raise

    def _ask(self, orders: Sequence[Message]) -> list[Message]:
        """Replies come in the actors' order, whoever finishes first."""
        assert self._link is not None
        replies = []
        try:
            for rank, order in zip(self._ranks, orders, strict=True):
                self._link.send(rank, self._timeout, *order)
            for rank in self._ranks:
                replies.append(self._link.receive(rank, self._timeout))
                if error := replies[-1].facts.get("error"):
                    raise LinkError(error)
                for run, cause in replies[-1].facts.get("faults", {}).items():
                    self.faults.setdefault(int(run), ActorError(f"actor {rank}: {cause}"))
        except LinkError as error:
            worker = self._workers.get(rank)
            if worker:
                worker.join(seconds=0.5)
            cause = worker.death if worker and "closed" in str(error) else None
            raise ActorError(f"actor {rank} failed: {cause or error}") from None
        return replies

    def _shares(self, array: np.ndarray, axis: int) -> list[np.ndarray]:
        """Along an axis of copies, or of their rows."""
        return np.split(array, [edge * array.shape[axis] // self._copies for edge in self._edges[1:-1]], axis)

    @property
    def steps(self) -> int:
        return int(self._state["envs.episodes.steps"][0].sum()) if self._state_is_here else self._steps

    @property
    def state(self) -> State:
        """Fetched when asked for, and sent back before the next play, in case it was written to."""
        if not self._state_is_here:
            replies = self._ask([Message({"order": "save"}, {})] * len(self._ranks))
            self._state = {name: np.concatenate([r.arrays[name] for r in replies], 1) for name in replies[0].arrays}
            self._state_is_here = True
        return self._state

    def play(self, noise: np.ndarray) -> Trace:
        if self._state_is_here:
            shares = zip(*(self._shares(array, 1) for array in self._state.values()), strict=True)
            self._ask([Message({"order": "load"}, dict(zip(self._state, own, strict=True))) for own in shares])
            self._state_is_here = False
        weights = as_arrays(self._policy.state)
        replies = self._ask([Message({"order": "play"}, {**weights, "noise": own}) for own in self._shares(noise, 2)])
        self._steps = sum(reply.facts["steps"] for reply in replies)

        *columns, memory, episodes = zip(*(Trace(**reply.arrays) for reply in replies), strict=True)
        records = [own.view(EPISODE) for own in episodes]
        for own, (first, end) in zip(records, itertools.pairwise(self._edges), strict=True):
            own["env"] += first
            own["step"] = own["step"] // (end - first) * self._copies
        joined = np.concatenate(records)
        in_order = joined[np.lexsort([joined[name] for name in ("env", "run", "reading", "step")])]
        return Trace._make([*(np.concatenate(own, 2) for own in columns), np.concatenate(memory, 1), in_order])

    def close(self) -> None:
        if self._link:
            for rank in self._ranks:
                with suppress(LinkError):
                    self._link.send(rank, 1, {"order": "stop"}, {})
            self._link = None  # which closes its connections
        processes.stop(self._workers.values(), seconds=2)  # they have nothing to save
        self._folder.cleanup()


def as_arrays(state: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return {name: torch.as_tensor(value).cpu().numpy() for name, value in state.items()}
