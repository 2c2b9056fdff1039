"""A state in memory that processes share. It is one block, as each takes a file descriptor to hand over."""

import torch
from torch import Tensor

from rlsweep.state import State

_ALIGNMENT = 64  # a cache line


class SharedBlock:
    def __init__(self, state: State) -> None:
        values, size = {name: torch.as_tensor(value) for name, value in state.items()}, 0
        self._layout = {}
        for name, value in values.items():
            self._layout[name] = slice(size, size + value.nbytes), value.dtype, value.shape
            size += value.nbytes + -value.nbytes % _ALIGNMENT
        self._memory = torch.zeros(size, dtype=torch.uint8).share_memory_()
        for name, tensor in self.tensors().items():
            tensor.copy_(values[name])

    def tensors(self) -> dict[str, Tensor]:
        return {name: self._memory[at].view(dtype).view(shape) for name, (at, dtype, shape) in self._layout.items()}
