"""Watching a call's tensor operations for anything that a replay could not repeat."""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from rlsweep.accelerate.tape import Observer


class Inspection(Observer):
    def __init__(self, on_cpu: bool) -> None:
        super().__init__()
        self._on_cpu = on_cpu
        self.obstacle: str | None = None
        """Empty if it is nothing for a user to mend."""
        self.differentiated = False

    def give_up(self) -> None:
        self.obstacle = ""

    def call_on_host(self, call: Callable[[], object]) -> None:
        if not self._on_cpu:
            self.give_up()
        tracer = sys.gettrace()
        sys.settrace(None)  # a replay makes this call again, so what it reads needs no guard
        try:
            super().call_on_host(call)
        finally:
            sys.settrace(tracer)

    def __torch_dispatch__(self, operation: Any, _: Any, arguments: Any = (), options: Any = None) -> Any:
        tracer = sys.gettrace()
        sys.settrace(None)
        try:
            result = operation(*arguments, **(options or {}))
            self.differentiated |= torch._C._current_graph_task_id() != -1
            if self.obstacle is None:
                self.obstacle = self._obstacle_in(operation, arguments, result)
            return result
        finally:
            sys.settrace(tracer)

    def _obstacle_in(self, operation: Any, arguments: Any, result: Any) -> str | None:
        name, tags = operation.overloadpacket.__name__, operation.tags
        if torch.Tag.data_dependent_output in tags:
            return "it reads a tensor's value, as `.item()` and `if tensor` do"
        by_mask = name.startswith(("index", "_index_put")) and any(
            index is not None and index.dtype == torch.bool
            for index in (arguments[1] if isinstance(arguments[1], list) else ())
        )
        if (by_mask and (name == "index" or not self._on_cpu)) or (
            torch.Tag.dynamic_output_shape in tags and name != "index"
        ):
            return f"a shape depends on a tensor's values, in {'indexing by a mask' if by_mask else name}"
        if not self._on_cpu and any(
            isinstance(x, Tensor) and x.is_cpu for x in pytree.tree_leaves((arguments, result))
        ):
            return f"it has a tensor on the CPU, in {name}"
        return None
