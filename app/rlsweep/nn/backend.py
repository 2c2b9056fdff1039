"""Where a group's tensors are computed. This backend is plain torch, and `accelerate.TunedBackend` is the fast one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor


class Backend:
    tuned = False

    def __init__(self, device: str = "cpu", bf16: bool = False, threads: int = 1) -> None:
        """With `bf16`, layers that gain from bfloat16 may multiply in it."""
        self.device, self.bf16, self.threads = torch.device(device), bf16, threads
        self.on_cpu = self.device.type == "cpu"
        self._torch_threads, self._threads_in_use = torch.get_num_threads(), threads

    def keep_to(self, cores: int | None) -> None:
        """Use no more threads than this from now on. They wait for each other, so one without a core holds up all."""
        if cores and (threads := min(cores, self.threads)) != self._threads_in_use:
            self._threads_in_use = threads
            self._limit_threads(threads)

    def _limit_threads(self, threads: int) -> None:
        torch.set_num_threads(min(threads, self._torch_threads))

    def tensor(self, array: np.ndarray) -> Tensor:
        """On a CPU this shares the array's memory."""
        tensor = torch.from_numpy(array)
        return tensor if self.on_cpu else tensor.to(self.device, non_blocking=True)

    def array(self, tensor: Tensor) -> np.ndarray:
        return (tensor if self.on_cpu else tensor.cpu()).numpy()

    def accelerate[Function: Callable[..., object]](self, function: Function) -> Function:
        """A function of tensors with the same results, and perhaps a faster one."""
        return function

    def fuse[Part](self, part: Part) -> Part:
        """A layer, distribution or optimiser with the same results, and perhaps a faster one."""
        return part

    def on_arrays(self, function: Callable[..., Sequence[Tensor | None]]) -> Callable[..., list[Any]]:
        """A function from tensors to a tuple of them, as one of arrays and without gradients. Any may be None."""

        @torch.no_grad()
        def on_arrays(*arrays: np.ndarray | None) -> list[Any]:
            return each(self.array, function(*each(self.tensor, arrays)))

        return on_arrays

    def on_host(self, function: Callable[..., object], *arguments: Any) -> None:
        """Call it. In an accelerated function, each replay calls it again, with the same arguments."""
        function(*arguments)


def each(change: Callable[[Any], Any], values: Sequence[Any]) -> list[Any]:
    return [None if value is None else change(value) for value in values]
