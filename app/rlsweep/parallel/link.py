"""Messages between a learner and its actors, over torch.distributed's Gloo.

A message is JSON with arrays in it, whose bytes follow it. Nothing is pickled. Gloo must know a transfer's size,
so both sides expect a little more than the last message, and only one that is larger takes a second transfer.
"""

import json
import math
import os
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.distributed as dist

from rlsweep.errors import UsageError
from rlsweep.parallel.pool import Reply, Request
from rlsweep.parallel.processes import Failure

LEARNER = 0
_ARRAY = "(array)"
_MESSAGES = {kind.__name__: kind for kind in (Request, Reply, Failure)}
_SIZES, _SLACK = 16, 4096  # bytes


class LinkError(Exception):
    """The other side has gone, or does not answer."""


class Link:
    def __init__(self, rank: int, size: int, meeting_file: str | None, interface: str | None, seconds: float) -> None:
        """Local processes meet through a file, and listen on loopback. Without one, they meet where torchrun says."""
        self._sent: dict[int, int] = {}
        self._received: dict[int, int] = {}
        options = dist.ProcessGroupGloo._Options()  # type: ignore[attr-defined]
        options._timeout, options._threads = timedelta(seconds=seconds), 1
        where: Any = {"interface": interface} if interface else {"hostname": "127.0.0.1"}
        try:
            options._devices = [dist.ProcessGroupGloo.create_device(**where)]
        except RuntimeError as error:
            raise UsageError(f"hardware.interface={interface} is not a network interface of this machine.") from error
        try:
            store = dist.FileStore(meeting_file, size) if meeting_file else _torchrun_store(options._timeout)
            store.set_timeout(options._timeout)
            store.set(f"here/{rank}", "")
            for other in range(size) if rank == LEARNER else ():
                try:
                    store.wait([f"here/{other}"])
                except RuntimeError as error:
                    raise LinkError(f"actor {other} did not join within {seconds:g} s") from error
            self._group: Any = dist.ProcessGroupGloo(store, rank, size, options)
        except RuntimeError as error:
            raise LinkError(f"the learner and its actors could not connect: {error}") from error

    def send(self, rank: int, seconds: float, message: Any) -> None:
        arrays = []

        def set_aside(array: np.ndarray) -> dict[str, Any]:
            arrays.append(array)
            return {_ARRAY: (array.dtype.str, array.shape)}

        header = np.frombuffer(json.dumps(message, default=set_aside).encode(), np.uint8)
        parts = [_padded(array.ravel().view(np.uint8)) for array in (header, *arrays)]
        pieces = [piece for part in parts for piece in part]
        size, expected = _SIZES + sum(map(len, pieces)), self._sent.get(rank, 0) + _SLACK
        sizes, filling = (
            np.array([len(header), size], np.int64).view(np.uint8),
            np.zeros(max(0, expected - size), np.uint8),
        )
        payload, self._sent[rank] = np.concatenate([sizes, *pieces, filling]), size
        self._transfer(self._group.send, payload[:expected], rank, seconds)
        if size > expected:
            self._transfer(self._group.send, payload[expected:], rank, seconds)

    def receive(self, rank: int, seconds: float) -> Any:
        payload = np.empty(expected := self._received.get(rank, 0) + _SLACK, np.uint8)
        self._transfer(self._group.recv, payload, rank, seconds)
        header_size, self._received[rank] = payload[:_SIZES].view(np.int64).tolist()
        if self._received[rank] > expected:
            payload = np.pad(payload, (0, self._received[rank] - expected))
            self._transfer(self._group.recv, payload[expected:], rank, seconds)
        at = _SIZES + header_size

        def put_back(entry: dict[str, Any]) -> Any:
            nonlocal at
            if _ARRAY not in entry:
                return entry
            (kind, shape), start = entry[_ARRAY], at + -at % 8
            array = np.frombuffer(payload, kind, math.prod(shape), start).reshape(shape)  # refuses Python objects
            at = start + array.nbytes
            return array

        return json.loads(payload[_SIZES:at].tobytes(), object_hook=put_back)

    @staticmethod
    def _transfer(operation: Any, data: np.ndarray, rank: int, seconds: float) -> None:
        try:
            operation([torch.from_numpy(data)], rank, 0).wait(timedelta(seconds=seconds))
        except RuntimeError as error:
            stalled = "Timed out" in str(error)
            raise LinkError(
                f"it did not answer within {seconds:g} s" if stalled else "its connection closed"
            ) from error


class Peer(NamedTuple):
    """One end of a link, for the messages of a pool."""

    link: Link
    rank: int
    seconds: float

    def send(self, message: Request | Reply | Failure | None) -> None:
        self.link.send(self.rank, self.seconds, message and [type(message).__name__, *message])

    def receive(self) -> Any:
        message = self.link.receive(self.rank, self.seconds)
        return message and _MESSAGES[message[0]](*message[1:])


def _padded(part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return part, np.zeros(-len(part) % 8, np.uint8)


def _torchrun_store(timeout: timedelta) -> dist.Store:
    store, _, _ = next(dist.rendezvous("env://", timeout=timeout))
    # The store outlives a restart, and so would the addresses of the processes before it.
    return dist.PrefixStore(f"rlsweep/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}", store)
