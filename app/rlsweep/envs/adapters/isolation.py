"""Finding out whether two copies of an environment disturb each other, in processes that may crash or hang."""

import functools
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing, suppress

from rlsweep import generators
from rlsweep.envs.adapters.instance import Handling, Instance
from rlsweep.envs.adapters.survey import SEED, Frame, Survey, random_play
from rlsweep.envs.adapters.wrappers import Env
from rlsweep.envs.interface import Isolation
from rlsweep.parallel.pool import InWorker, Pool, Reply, Request

_SPARE_SECONDS, _SLOWER = 5.0, 4  # a copy that takes this much longer than the first did is waiting for the other
_OTHER_SEED = SEED + 1


def isolation_for(make: Callable[[], Env], found: Survey) -> tuple[Isolation, bool]:
    """The least with which a copy plays as it did alone, and whether it ever plays the same twice.

    If it does not, nothing can be shown, and each copy gets a process to be safe.
    """
    alone = found.frames
    if _play_beside(make, found, [[_OTHER_SEED, SEED]]) == alone:
        return "none", True
    if (apart := _play_beside(make, found, [[_OTHER_SEED], [SEED]])) == alone:
        return "process", True
    repeats = _play_beside(make, found, [[SEED]]) == alone
    return "exclusive" if repeats or apart is None else "process", repeats


def _play_beside(make: Callable[[], Env], found: Survey, seeds: Sequence[Sequence[int]]) -> list[Frame] | None:
    """The last copy's frames, while all take steps in turn. Each list of seeds has a process. None on a failure."""
    seconds = _SPARE_SECONDS + _SLOWER * 2 * (found.seconds_to_start + found.seconds_a_step)
    players = [InWorker(functools.partial(_RandomPlay, make, found.handling, own)) for own in seeds]
    playing = list(players)
    frames: list[Frame] = []
    with closing(Pool(players)):
        for _ in found.frames:
            for player in list(playing):
                player.send(Request("next_frame", ()))
                if isinstance(reply := player.receive(seconds), Reply):
                    frames += reply.value if player is players[-1] else []
                elif player is players[-1] or not frames:
                    return None
                else:  # it had started, so it may have met a fault of its own
                    playing.remove(player)
    return frames


class _RandomPlay:
    """Copies in one process. They are made at the first request, so that processes start in a known order."""

    def __init__(self, make: Callable[[], Env], handling: Handling, seeds: Sequence[int]) -> None:
        self._frames = self._play(make, handling, seeds)

    @staticmethod
    def _play(make: Callable[[], Env], handling: Handling, seeds: Sequence[int]) -> Generator[list[Frame]]:
        with generators.lent(), ExitStack() as held:
            instances = [held.enter_context(closing(Instance(make, 0, seed, False))) for seed in seeds]
            starts = [instance.reset(seed) for instance, seed in zip(instances, seeds, strict=True)]
            *others, last = map(random_play, instances, [handling] * len(seeds), starts, seeds, strict=True)
            while True:
                for other in others:
                    with suppress(Exception):
                        next(other, None)
                yield [frame for frame, _ in filter(None, [next(last, None)])]

    def next_frame(self) -> list[Frame]:
        """Every copy takes a step. Returns the last one's frame, if it has another."""
        return next(self._frames)

    def close(self) -> None:
        self._frames.close()
