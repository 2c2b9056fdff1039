"""Where and how a group's tensors are computed."""

import functools
from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from rlsweep import jit
from rlsweep.nn.graphs import Graphed

Function = TypeVar("Function", bound=Callable[..., object])

_MOST_KERNEL_THREADS = 4


@functools.cache
def _on_threads(kernel: Callable[..., object], threads: int) -> Callable[..., object]:
    torchs = torch.get_num_threads()
    shared = jit.on_threads(kernel, threads)
    torch.set_num_threads(torchs)  # the two share OpenMP, whose default numba changes as it starts
    return shared


class Backend:
    def __init__(self, device: str = "cpu", tuned: bool = True, bf16: bool = False, threads: int = 1) -> None:
        """`tuned` selects graph replay, and compiled kernels on a CPU; the rest is plain torch."""
        self.device = torch.device(device)
        self.on_cpu = self.device.type == "cpu"
        self.kernels = tuned and self.on_cpu
        self.graphs = tuned and self.device.type != "meta"
        """Whether `accelerate` records. A layer whose work may differ from call to call turns it off."""
        self.tuned, self.bf16 = tuned, bf16
        self.precision = "fp32"
        self.threads = self._threads_in_use = threads
        self._torch_threads = torch.get_num_threads()
        self.kernel_threads = min(threads, _MOST_KERNEL_THREADS) if self.kernels else 1

    def keep_to(self, cores: int | None) -> None:
        """Use no more threads than this from now on. They wait for each other, so one without a core holds up all.

        A kernel's parts stay as they are, and so do its results.
        """
        if cores and (threads := min(cores, self.threads)) != self._threads_in_use:
            self._threads_in_use = threads
            jit.limit_threads(threads)
            torch.set_num_threads(min(threads, self._torch_threads))

    def take_bf16(self) -> bool:
        """For a layer that would gain from bfloat16: whether it may use it. `precision` then says so."""
        self.precision = "bf16" if self.bf16 else "fp32"
        return self.bf16

    def in_parts(self, kernel: Function, parts: int) -> Function:
        """The form of a kernel that gives each of so many parts a thread."""
        return cast(Function, _on_threads(kernel, self.kernel_threads)) if parts > 1 else kernel

    def tensor(self, array: np.ndarray) -> Tensor:
        """On a CPU this shares the array's memory."""
        tensor = torch.from_numpy(array)
        return tensor if self.on_cpu else tensor.to(self.device, non_blocking=True)

    def array(self, tensor: Tensor) -> np.ndarray:
        return (tensor if self.on_cpu else tensor.cpu()).numpy()

    def accelerate(self, function: Function) -> Function:
        """Speed up a function of tensors that does the same device work at each call and nothing on the host."""
        return cast(Function, Graphed(function, self.on_cpu)) if self.graphs else function
