"""Finding out whether two copies of an environment disturb each other, in processes that may crash or hang."""

from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, closing, suppress
from typing import Any

from rlsweep import generators, loading, processes
from rlsweep.envs.adapters.instance import Instance
from rlsweep.envs.adapters.survey import SEED, Frame, Survey, random_play
from rlsweep.envs.adapters.wrappers import Env
from rlsweep.envs.interface import Isolation
from rlsweep.errors import describe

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
    workers = [processes.Worker(f"{__name__}:serve", loading.named_modules, make, found.handling, own) for own in seeds]
    playing = list(workers)
    frames: list[Frame] = []
    try:
        for _ in found.frames:
            for worker in list(playing):
                worker.send(True)
                processes.wait([worker], seconds)
                if isinstance(reply := next(worker.messages(), None), list):
                    frames += reply if worker is workers[-1] else []
                elif worker is workers[-1] or not frames:
                    return None
                else:  # it had started, so it may have met a fault of its own
                    playing.remove(worker)
        return frames
    finally:
        processes.stop(workers, seconds=2)


def serve(channel: processes.Channel, modules: Collection[str], make: Any, handling: Any, seeds: Sequence[int]) -> None:
    """At each request, every copy gives its next frame, and the last one's is sent."""
    channel.receive()
    try:
        loading.import_all(modules)
        with generators.lent(), ExitStack() as held:
            instances = [held.enter_context(closing(Instance(make, 0, seed, False))) for seed in seeds]
            starts = [instance.reset(seed) for instance, seed in zip(instances, seeds, strict=True)]
            *others, last = map(random_play, instances, [handling] * len(seeds), starts, seeds)
            while True:
                for other in others:
                    with suppress(Exception):
                        next(other, None)
                channel.send([frame for frame, _ in filter(None, [next(last, None)])])
                if not channel.receive():
                    break
    except Exception as error:
        channel.send(processes.Failure(describe(error)))
