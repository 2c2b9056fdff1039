"""An arena in each of several processes. They exchange only seeds and scores."""

from typing import Any

import numpy as np

from rlsweep import processes
from rlsweep.errors import describe
from rlsweep.experience.arena import Arena, Brood, World


class Arenas:
    def __init__(self, world: World, count: int) -> None:
        """This process is one of them."""
        self._helpers = [processes.Worker(f"{__name__}:serve", world) for _ in range(count - 1)]
        self.own = Arena(world)

    def promote(self, brood: Brood) -> None:
        for helper in self._helpers:
            helper.send(("promote", brood))
        self.own.promote(brood)

    def play(self, brood: Brood, episodes: np.ndarray, most_steps: int) -> np.ndarray:
        """As `Arena.play`, and with the same result for any number of processes."""
        own, *shares = np.array_split(np.arange(len(episodes)), len(self._helpers) + 1)
        for helper, rows in zip(self._helpers, shares, strict=True):
            helper.send(("play", brood.take(rows), episodes[rows], most_steps))
        played = self.own.play(brood.take(own), episodes[own], most_steps)
        return np.concatenate([played, *processes.gather(self._helpers, first_number=1)])

    def close(self) -> None:
        processes.stop(self._helpers, seconds=2)  # they have nothing to save
        self.own.close()


def serve(channel: processes.Channel, world: World) -> None:
    try:
        arena = Arena(world)
        order: Any
        while order := channel.receive():
            if order[0] == "promote":
                arena.promote(*order[1:])
            else:
                channel.send(arena.play(*order[1:]))
    except Exception as error:
        channel.send(processes.Failure(describe(error)))
