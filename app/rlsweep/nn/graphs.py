"""Recording a function's work once and replaying it, without its Python, autograd and allocations."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from rlsweep.nn.tape import Tape, is_recording

Shapes = tuple[tuple[int, ...] | None, ...]
Recording = tuple[list[Any], Callable[[], None], Any]
"""Where the arguments go, what replays the work, and where the results are then."""

_GPU_WARM_UP_CALLS = 3  # cuDNN and cuBLAS choose algorithms and allocate on first use, which a capture forbids


class Graphed:
    """Takes and gives tensors or None, in tuples; results also in dicts. Each set of shapes gets its own recording."""

    def __init__(self, function: Callable[..., Any], on_cpu: bool) -> None:
        self._function, self._on_cpu = function, on_cpu
        self._calls: Counter[Shapes] = Counter()
        self.recordings: dict[Shapes, Recording] = {}

    def __call__(self, *arguments: Any) -> Any:
        nested = is_recording() if self._on_cpu else torch.cuda.is_current_stream_capturing()
        if nested or torch.is_inference_mode_enabled():  # in that mode, a copy can pass for a view
            return self._function(*arguments)
        given = _leaves(arguments)
        shapes = tuple([None if leaf is None else leaf.shape for leaf in given])
        if recording := self.recordings.get(shapes):
            inputs, replay, outputs = recording
            for held, tensor in zip(inputs, given, strict=True):
                if held is not None:
                    held.copy_(tensor)
            replay()
            return _map(Tensor.clone, outputs)  # the next replay overwrites them
        self._calls[shapes] += 1
        if self._calls[shapes] != (1 if self._on_cpu else 1 + _GPU_WARM_UP_CALLS):
            return _map(Tensor.detach, self._function(*arguments))
        arguments = _map(lambda tensor: tensor.clone(memory_format=torch.contiguous_format), arguments)
        recorded, outputs = self._record(arguments)
        outputs = _map(Tensor.detach, outputs)
        if recorded:
            self.recordings[shapes] = _leaves(arguments), recorded, outputs
        return _map(Tensor.clone, outputs)

    def _record(self, arguments: tuple[Any, ...]) -> tuple[Callable[[], None] | None, Any]:
        """Does the work once. Returns what repeats it, unless it is too large, and its results."""
        if self._on_cpu:
            with Tape() as tape:
                outputs = self._function(*arguments)
            return tape.replay if tape.is_whole else None, outputs
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            outputs = self._function(*arguments)
        graph.replay()  # capturing computes nothing
        return graph.replay, outputs


# torch's pytree does these two in ten times as long, which is longer than a small network takes to act.
def _leaves(tree: tuple[Any, ...]) -> list[Any]:
    leaves = []
    for item in tree:
        leaves += _leaves(item) if isinstance(item, tuple) else [item]
    return leaves


def _map(change: Callable[[Tensor], Tensor], tree: Any) -> Any:
    if isinstance(tree, tuple):
        return tuple.__new__(type(tree), [_map(change, item) for item in tree])
    if isinstance(tree, dict):
        return {name: change(tensor) for name, tensor in tree.items()}
    return None if tree is None else change(tree)
