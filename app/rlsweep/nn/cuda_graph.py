"""Replays a function's GPU work as one CUDA graph, which spares the launch of each small kernel."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree as pytree

_EAGER_CALLS = 3  # cuDNN and cuBLAS choose algorithms and allocate on first use, which a capture forbids


class Graphed:
    """Arguments and results are tensors or None, nested at will. Each set of shapes gets its own graph."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._calls: Counter[tuple[Any, ...]] = Counter()
        self._graphs: dict[tuple[Any, ...], tuple[torch.cuda.CUDAGraph, list[Any], Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        leaves, structure = pytree.tree_flatten(arguments)
        shapes = tuple(None if leaf is None else leaf.shape for leaf in leaves)
        if shapes not in self._graphs:
            self._calls[shapes] += 1
            if self._calls[shapes] <= _EAGER_CALLS:
                return _detached_copy(self._function(*arguments))
            graph, inputs = torch.cuda.CUDAGraph(), _detached_copy(leaves)
            with torch.cuda.graph(graph):
                outputs = self._function(*pytree.tree_unflatten(inputs, structure))
            self._graphs[shapes] = graph, inputs, pytree.tree_map_only(torch.Tensor, torch.Tensor.detach, outputs)
        graph, inputs, outputs = self._graphs[shapes]
        for held, given in zip(inputs, leaves, strict=True):
            if held is not None:
                held.copy_(given)
        graph.replay()
        return _detached_copy(outputs)  # the next replay overwrites them


def _detached_copy(tree: Any) -> Any:
    return pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), tree)
