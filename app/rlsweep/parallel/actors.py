"""The learner's side of distributed collection. `actor.py` has the other."""

import tempfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from rlsweep.envs import EPISODE, Environment
from rlsweep.experience.rollout_worker import Trajectory
from rlsweep.nn import ActorCritic, Network
from rlsweep.parallel import processes
from rlsweep.parallel.link import LEARNER, Link, LinkError, Peer
from rlsweep.parallel.pool import Pool, Reply, Request, WorkerError, even_shares
from rlsweep.state import State


class Cluster(NamedTuple):
    actors: int
    local: bool
    """Whether the learner starts them. If not, torchrun has."""
    interface: str | None
    timeout: float


class ActorSetup(NamedTuple):
    """What an actor must have from its own command, because only numbers come from the learner."""

    environment: Environment
    network: Network

    @property
    def checksum(self) -> int:
        return zlib.crc32(repr(self).encode())


class _RemoteActor:
    def __init__(self, peer: Peer, worker: processes.Worker | None) -> None:
        """`worker` is its process, if the learner has started it."""
        self.peer, self._worker = peer, worker
        self._lost: LinkError | None = None

    def send(self, request: Request) -> None:
        try:
            self.peer.send(request)
        except LinkError as error:
            self._lost = error

    def receive(self) -> Reply | processes.Failure:
        try:
            if not self._lost:
                return self.peer.receive()
        except LinkError as error:
            self._lost = error
        if self._worker and "closed" in str(self._lost):
            self._worker.join(seconds=0.5)
            return processes.Failure(self._worker.death or str(self._lost))
        return processes.Failure(str(self._lost))


class Actors:
    """A `Sampler`. Each actor plays a share of the environments, and gets the newest weights with every request."""

    def __init__(
        self, cluster: Cluster, setup: ActorSetup, policy: ActorCritic, copies: int, options: dict[str, Any]
    ) -> None:
        """`options` are for `Actor.start`."""
        self._policy, self._copies, self._shares = policy, copies, even_shares(copies, cluster.actors)
        self._workers: dict[int, processes.Worker] = {}
        self._actors: list[_RemoteActor] = []
        self._pool = Pool(self._actors, "actor", first_number=1)
        self._folder = tempfile.TemporaryDirectory()
        self._state: dict[str, np.ndarray] = {}
        self._state_is_here = False
        self._steps = 0
        self.faults: dict[int, BaseException] = {}
        try:
            ranks = range(1, cluster.actors + 1)
            meeting = str(Path(self._folder.name) / "store") if cluster.local else None
            for rank in ranks if cluster.local else ():
                self._workers[rank] = processes.Worker("rlsweep.parallel.actor:act", setup, cluster, rank, meeting)
            link = Link(LEARNER, cluster.actors + 1, meeting, cluster.interface, cluster.timeout)
            self._actors += [_RemoteActor(Peer(link, rank, cluster.timeout), self._workers.get(rank)) for rank in ranks]
            self._pool.call("start", [(setup.checksum, share.start, share.stop, options) for share in self._shares])
        except BaseException:
            self.close()
            raise

    def _split(self, array: np.ndarray, axis: int) -> list[np.ndarray]:
        """Along an axis of environments, or of their rows."""
        return np.split(array, [share.start * array.shape[axis] // self._copies for share in self._shares[1:]], axis)

    @property
    def steps(self) -> int:
        return int(self._state["envs.episodes.steps"][0].sum()) if self._state_is_here else self._steps

    @property
    def state(self) -> State:
        """Fetched when asked for, and sent back before the next play, in case it was written to."""
        if not self._state_is_here:
            states = self._pool.call_all("save")
            self._state = {name: np.concatenate([state[name] for state in states], 1) for name in states[0]}
            self._state_is_here = True
        return self._state

    def play(self, noise: np.ndarray) -> Trajectory:
        if self._state_is_here:
            shares = zip(*(self._split(array, 1) for array in self._state.values()), strict=True)
            self._pool.call("load", [[dict(zip(self._state, own, strict=True))] for own in shares])
            self._state_is_here = False
        weights = as_arrays(self._policy.state)
        replies = self._pool.call("play", [(weights, own) for own in self._split(noise, 2)])
        played, steps, faults = zip(*replies, strict=True)
        self._steps = sum(steps)
        for rank, causes in enumerate(faults, 1):
            for run, cause in causes.items():
                self.faults.setdefault(int(run), WorkerError(f"actor {rank}: {cause}"))

        *columns, memory, episodes = zip(*played, strict=True)
        records = [own.view(EPISODE) for own in episodes]
        for own, share in zip(records, self._shares, strict=True):
            own["env"] += share.start
            own["step"] = own["step"] // (share.stop - share.start) * self._copies
        joined = np.concatenate(records)
        in_order = joined[np.lexsort([joined[name] for name in ("env", "run", "reading", "step")])]
        return Trajectory._make([*(np.concatenate(own, 2) for own in columns), np.concatenate(memory, 1), in_order])

    def close(self) -> None:
        while self._actors:  # the link closes its connections when the last has gone
            with suppress(LinkError):
                self._actors.pop().peer._replace(seconds=1).send(None)
        processes.stop(self._workers.values(), seconds=2)  # they have nothing to save
        self._folder.cleanup()


def as_arrays(state: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return {name: torch.as_tensor(value).cpu().numpy() for name, value in state.items()}
