"""The global random generators of numpy, Python and torch, with a state of their own for each user of them."""

import _random
import ctypes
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


def _memory_of(generator: random.Random) -> memoryview:
    """Its whole state, which is plain integers. `getstate` takes as long as a quick environment's step."""
    size = _random.Random.__basicsize__ - object.__basicsize__
    return memoryview((ctypes.c_ubyte * size).from_address(id(generator) + object.__basicsize__)).cast("B")


_python: Any = random.random.__self__  # type: ignore[attr-defined]
_pythons_memory = _memory_of(_python)


class Generators:
    """Within `with`, the global generators go on from where they were when it last ended."""

    def __init__(self, seed: int | None = None) -> None:
        """Without a seed, they are as they now stand."""
        self._torchs = _torchs()
        if seed is None:
            self._bits = _numpy.get_bit_generator()
            self.__exit__()
        else:
            self._bits = np.random.MT19937(0)
            self.seed(seed)

    def seed(self, seed: int) -> None:
        """From 0 to 2**32 - 1."""
        np.random.RandomState(self._bits).seed(seed)
        python = random.Random(seed)
        self._python, self._next_gauss = bytes(_memory_of(python)), None
        self._torch = self._torchs and type(self._torchs)().manual_seed(seed ^ 0x5BD1E995).get_state()  # not numpy's

    @property
    def position(self) -> tuple[Any, ...]:
        """It changes with any draw."""
        state = self._bits.state["state"]
        return state["key"].tobytes(), state["pos"], self._python, self._torchs and self._torch.numpy().tobytes()

    def __enter__(self) -> None:
        _numpy.set_bit_generator(self._bits)
        _pythons_memory[:], _python.gauss_next = self._python, self._next_gauss
        if self._torchs:
            self._torchs.set_state(self._torch)

    def __exit__(self, *_: object) -> None:
        self._python, self._next_gauss = bytes(_pythons_memory), _python.gauss_next
        if self._torchs:
            self._torch = self._torchs.get_state()


@contextmanager
def lent() -> Iterator[None]:
    """Use `Generators` within this, which puts the process's own states back afterwards."""
    own, entropy = Generators(), _numpy.bit_generator.randbits
    _numpy.bit_generator.randbits = random.getrandbits  # where a generator that is given no seed gets one
    try:
        yield
    finally:
        _numpy.bit_generator.randbits = entropy
        own.__enter__()


def seed_globally(seed: int) -> None:
    Generators(seed).__enter__()
    if torch := sys.modules.get("torch"):
        torch.cuda.manual_seed_all(seed)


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
