"""An actor: a process that plays its share of the environments whenever the learner says."""

from contextlib import closing, suppress
from typing import Any

import numpy as np
import torch

from rlsweep import processes
from rlsweep.errors import UsageError, describe
from rlsweep.experience.actors import Cluster, Stage, as_arrays
from rlsweep.experience.link import LEARNER, Link, LinkError, Message
from rlsweep.experience.player import Player
from rlsweep.nn import ActorCritic, Backend
from rlsweep.state import State
from rlsweep.streams import Streams

_LONGEST_SILENCE = 6 * 3600  # seconds; the learner may be evaluating, and its death closes the connection anyway


class Actor:
    def __init__(
        self,
        stage: Stage,
        share: list[int],
        seeds: list[int],
        first_step: int,
        normalise: bool,
        tuned: bool,
        bf16: bool,
    ) -> None:
        (first, end), backend = share, Backend("cpu", tuned, bf16)
        envs, streams = stage.environment.make(len(seeds), end - first, 1), Streams(seeds, "envs", first_step)
        streams.uniform(first)  # the draws of the other actors' copies
        envs.reset(streams)
        spaces, log_std = stage.environment.spaces(), torch.zeros(len(seeds), 1)
        self._policy = ActorCritic(stage.network, spaces, normalise, log_std, Streams(seeds, "weights"), backend)
        self._player = Player(envs, self._policy, backend)

    def obey(self, message: Message) -> Message:
        order, player, arrays = message.facts["order"], self._player, {}
        if order == "play":
            _overwrite(self._policy.state, message.arrays)
            trace = player.play(message.arrays["noise"])
            arrays = trace._replace(episodes=trace.episodes.view(np.int64))._asdict()
        elif order == "save":
            arrays = as_arrays(player.state)
        else:
            _overwrite(player.state, message.arrays)
        return Message(
            {"steps": player.steps, "faults": {run: describe(e) for run, e in player.faults.items()}}, arrays
        )

    def close(self) -> None:
        self._player.close()


def _overwrite(state: State, arrays: dict[str, np.ndarray]) -> None:
    for name, value in state.items():
        torch.as_tensor(value).copy_(torch.from_numpy(arrays[name]))


def serve(channel: processes.Channel, stage: Stage, cluster: Cluster, rank: int, meeting_file: str | None) -> None:
    """Tells its parent why it ended, unless the learner said to stop."""
    torch.set_flush_denormal(True)
    try:
        link = Link(rank, cluster.actors + 1, meeting_file, cluster.interface, cluster.timeout)
        _work(link, stage, cluster.timeout)
    except Exception as error:
        channel.send(f"it lost the learner: {error}" if isinstance(error, LinkError) else describe(error))


def _work(link: Link, stage: Stage, timeout: float) -> None:
    set_up: dict[str, Any] = link.receive(LEARNER, timeout).facts
    try:
        if set_up.pop("checksum") != stage.checksum:
            raise UsageError("its environment or network is not the learner's. Run the same command on every machine.")
        with closing(Actor(stage, **set_up)) as actor:
            link.send(LEARNER, _LONGEST_SILENCE, {}, {})
            while (message := link.receive(LEARNER, _LONGEST_SILENCE)).facts["order"] != "stop":
                link.send(LEARNER, _LONGEST_SILENCE, *actor.obey(message))
    except Exception as error:
        with suppress(LinkError):
            link.send(LEARNER, timeout, {"error": describe(error)}, {})
        raise
