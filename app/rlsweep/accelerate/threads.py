"""Sharing a kernel's work between threads."""

import functools
from typing import Any

import torch

from rlsweep import jit


@functools.cache
def _on_threads(kernel: Any, threads: int) -> Any:
    torchs = torch.get_num_threads()
    shared = jit.on_threads(kernel, threads)
    torch.set_num_threads(torchs)  # the two share OpenMP, whose default numba changes as it starts
    return shared


def in_parts(kernel: Any, parts: int) -> Any:
    """The form of a kernel that gives each of so many parts a thread."""
    return _on_threads(kernel, parts) if parts > 1 else kernel
