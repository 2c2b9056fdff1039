"""The global random generators of numpy, Python and torch, with a state of their own for each user of them."""

import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

_numpy: Any = np.random  # its stubs lack what is used here


def _torchs() -> Any:
    """None unless something has imported torch."""
    return getattr(sys.modules.get("torch"), "default_generator", None)


@contextmanager
def lent() -> Iterator[None]:
    """Use `Generators` within this, which puts the process's own states back afterwards."""
    torchs, entropy = _torchs(), _numpy.bit_generator.randbits
    states = _numpy.get_bit_generator(), random.getstate(), torchs and torchs.get_state()
    _numpy.bit_generator.randbits = random.getrandbits  # where a generator that is given no seed gets one
    try:
        yield
    finally:
        _numpy.bit_generator.randbits = entropy
        _numpy.set_bit_generator(states[0])
        random.setstate(states[1])
        if torchs:
            torchs.set_state(states[2])


class Generators:
    """Within `with`, the global generators go on from where they were when it last ended."""

    def __init__(self, seed: int) -> None:
        self._bits, self._torchs = np.random.MT19937(0), _torchs()
        self.seed(seed)

    def seed(self, seed: int) -> None:
        """From 0 to 2**32 - 1."""
        np.random.RandomState(self._bits).seed(seed)
        python = random.Random(seed)
        self._python = python.getstate()
        self._next_if_unused: float | None = python.random()
        self._torch = self._torchs and type(self._torchs)().manual_seed(seed ^ 0x5BD1E995).get_state()  # not numpy's

    @property
    def position(self) -> tuple[Any, ...]:
        """It changes with any draw."""
        state = self._bits.state["state"]
        return state["key"].tobytes(), state["pos"], self._python, self._torchs and self._torch.numpy().tobytes()

    def __enter__(self) -> None:
        _numpy.set_bit_generator(self._bits)
        random.setstate(self._python)
        if self._torchs:
            self._torchs.set_state(self._torch)

    def __exit__(self, *_: object) -> None:
        # Reading Python's state takes as long as a quick environment's step, so it waits for a first draw.
        if self._next_if_unused is None or random.random() != self._next_if_unused:
            self._python, self._next_if_unused = random.getstate(), None
        if self._torchs:
            self._torch = self._torchs.get_state()


KINDS = np.random.Generator, np.random.RandomState, random.Random


def reseed(candidates: Iterable[object], seed: int) -> None:
    """Generators of `KINDS`, in place."""
    for number, held in enumerate(candidates):
        own = seed + (number + 1 << 32)
        if isinstance(held, np.random.Generator | np.random.RandomState):
            bits = held.bit_generator if isinstance(held, np.random.Generator) else held._bit_generator
            bits.state = type(bits)(own).state
        elif isinstance(held, random.Random):
            held.seed(own)


@contextmanager
def seeding_new_ones() -> Iterator[None]:
    """A `random.Random()` that is made without a seed takes one from the global generator, as numpy's do in `lent`."""
    usual: Any = random.Random.seed

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        usual(self, random.getrandbits(128) if a is None else a, version)

    random.Random.seed = seed  # type: ignore[method-assign]
    try:
        yield
    finally:
        random.Random.seed = usual  # type: ignore[method-assign]
