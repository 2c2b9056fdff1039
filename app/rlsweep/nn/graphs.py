"""Recording a function's work once and replaying it, without its Python, autograd and allocations."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from rlsweep.nn.tape import Tape

_GPU_WARM_UP_CALLS = 3  # cuDNN and cuBLAS choose algorithms and allocate on first use, which a capture forbids


class Graphed:
    """Arguments and results are tensors or None, in tuples and dicts. Each set of shapes gets its own recording."""

    def __init__(self, function: Callable[..., Any], on_cpu: bool) -> None:
        self._function, self._on_cpu = function, on_cpu
        self._calls: dict[tuple[torch.Size, ...], int] = {}
        self._recordings: dict[tuple[torch.Size, ...], tuple[list[Tensor], Callable[[], None], Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        given = list(_tensors(arguments))
        shapes = tuple([tensor.shape for tensor in given])
        if recording := self._recordings.get(shapes):
            inputs, replay, outputs = recording
            for held, tensor in zip(inputs, given, strict=True):
                held.copy_(tensor)
            replay()
            return _map(Tensor.clone, outputs)  # the next replay overwrites them
        self._calls[shapes] = self._calls.get(shapes, 0) + 1
        if not self._on_cpu and self._calls[shapes] <= _GPU_WARM_UP_CALLS:
            return _map(Tensor.detach, self._function(*arguments))
        arguments = _map(lambda tensor: tensor.clone(memory_format=torch.contiguous_format), arguments)
        replay, outputs = self._record(arguments)
        self._recordings[shapes] = list(_tensors(arguments)), replay, (outputs := _map(Tensor.detach, outputs))
        return _map(Tensor.clone, outputs)

    def _record(self, arguments: tuple[Any, ...]) -> tuple[Callable[[], None], Any]:
        if self._on_cpu:
            with Tape() as tape:
                return tape.replay, self._function(*arguments)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            outputs = self._function(*arguments)
        graph.replay()  # capturing computes nothing
        return graph.replay, outputs


# torch's pytree does these two in ten times as long, which is longer than a small network takes to act.
def _tensors(tree: tuple[Any, ...]) -> Iterator[Tensor]:
    for item in tree:
        if isinstance(item, tuple):
            yield from _tensors(item)
        elif item is not None:
            yield item


def _map(change: Callable[[Tensor], Tensor], tree: Any) -> Any:
    if isinstance(tree, tuple):
        return tuple.__new__(type(tree), [_map(change, item) for item in tree])
    if isinstance(tree, dict):
        return {name: change(tensor) for name, tensor in tree.items()}
    return None if tree is None else change(tree)
