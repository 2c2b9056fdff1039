"""Recording a function's work and replaying it, without its Python, autograd and allocations.

For each set of shapes the function first runs three times as it is, under watch. It is recorded only if nothing was
seen that a replay could miss, and replayed only while all that its Python can read stays as it was.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlsweep.accelerate.guards import Guards, Trace
from rlsweep.accelerate.inspection import Inspection
from rlsweep.accelerate.tape import Tape, is_observed
from rlsweep.nn.backend import each

_MOST_CASES = 64
_FREE_CHANGES, _REPLAYS_WORTH_A_RECORDING = 3, 300


class _Recording(NamedTuple):
    inputs: list[Any]
    """Where the arguments go."""
    replay: Callable[[], None]
    outputs: Any


@dataclass
class _Case:
    """How far one set of arguments has come."""

    calls: int = 0
    trace: Trace | None = None
    guards: Guards | None = None
    recording: _Recording | None = None
    too_large: bool = False


class Accelerated:
    def __init__(self, function: Callable[..., Any], on_cpu: bool, notify: Callable[[str], None]) -> None:
        self._function, self._on_cpu, self._notify = function, on_cpu, notify
        self._cases: dict[Any, _Case] = {}
        self._stepped_aside = False
        self._changes = self.replays = 0
        self.latest: _Case | None = None

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if self._stepped_aside or options or self._must_run():
            return self._function(*arguments, **options)
        given = list(_leaves(arguments))
        key = (
            torch.is_grad_enabled(),
            *[(x.shape, x.dtype, x.requires_grad) if isinstance(x, Tensor) else x for x in given],
        )
        try:
            case = self.latest = self._cases.get(key) or self._cases.setdefault(key, _Case())
        except TypeError:
            return self._step_aside("it takes something other than tensors, numbers and tuples of them")(*arguments)
        if case.guards and (changed := case.guards.changed()):
            self._start_again(case, changed)
        if case.recording:
            inputs, replay, outputs = case.recording
            for held, tensor in zip(inputs, given, strict=True):
                if isinstance(held, Tensor):
                    held.copy_(tensor)
            replay()
            self.replays += 1
            return _map(Tensor.clone, outputs)  # the next replay overwrites them
        if len(self._cases) > _MOST_CASES:
            self._step_aside("its arguments keep changing their shapes, or are numbers that change")
        if self._stepped_aside or case.too_large:
            return self._function(*arguments)
        return self._record(case, arguments) if case.guards else self._watch(case, arguments, given)

    def _must_run(self) -> bool:
        capturing = not self._on_cpu and torch.cuda.is_current_stream_capturing()
        return bool(is_observed() or capturing or torch.is_inference_mode_enabled())  # there a copy can pass for a view

    def _step_aside(self, reason: str) -> Callable[..., Any]:
        if reason and not self._stepped_aside:
            name = getattr(self._function, "__qualname__", type(self._function).__name__)
            self._notify(f"{name} runs as plain torch, which is slower: {reason}")
        for case in self._cases.values():
            case.trace = case.guards = case.recording = None
        self._stepped_aside = True
        return self._function

    def _start_again(self, case: _Case, changed: str) -> None:
        case.guards = case.recording = None
        self._changes += 1
        if self._changes > _FREE_CHANGES + self.replays / _REPLAYS_WORTH_A_RECORDING:
            self._step_aside(f"{changed} keeps changing. Make it a tensor that is changed in place")

    def _watch(self, case: _Case, arguments: tuple[Any, ...], given: list[Any]) -> Any:
        """The first call may import and compile, so its Python is not followed."""
        tensors, trace = [x for x in given if isinstance(x, Tensor)], Trace() if case.calls else None
        versions, case.calls = [x._version for x in tensors], case.calls + 1
        with ExitStack() as watching:
            watching.enter_context(torch.autograd.set_multithreading_enabled(False))  # or a GPU's backward is unseen
            seen = watching.enter_context(Inspection(self._on_cpu))
            if trace:
                watching.enter_context(trace.following(self._function))
            outputs = self._function(*arguments)

        guards, changed = case.trace.lasting(trace) if case.trace and trace else (None, None)
        results = list(_leaves(outputs, (tuple, list, dict)))
        obstacles = {
            "it writes to an argument": versions != [x._version for x in tensors],
            "an argument needs a gradient": any(x.requires_grad for x in tensors),
            "its results need a gradient": not seen.differentiated and any(_needs_gradient(x) for x in results),
            "it returns something other than tensors and numbers": not all(map(_can_be_returned, results)),
        }
        found = seen.obstacle, trace.obstacle if trace else None, *(why for why, is_met in obstacles.items() if is_met)
        for obstacle in found:
            if obstacle is not None:
                self._step_aside(obstacle)
                return outputs
        case.trace, case.guards = (None, guards) if guards and not changed else (trace, None)
        if changed:
            self._start_again(case, changed)
        return _map(Tensor.detach, outputs)  # a graph that is kept alive would spoil a GPU's capture

    def _record(self, case: _Case, arguments: tuple[Any, ...]) -> Any:
        arguments = _map(lambda tensor: tensor.clone(memory_format=torch.contiguous_format), arguments)
        replay: Callable[[], None]
        if self._on_cpu:
            with Tape() as tape:
                outputs = self._function(*arguments)
            replay, case.too_large = tape.replay, not tape.is_whole
        else:
            graph = torch.cuda.CUDAGraph()
            # In this thread, as under watch: autograd's own has no cuBLAS handle yet, and a capture cannot make one.
            with torch.cuda.graph(graph), torch.autograd.set_multithreading_enabled(False):
                outputs = self._function(*arguments)
            replay = graph.replay
            replay()  # capturing computes nothing
        outputs = _map(Tensor.detach, outputs)
        if case.too_large:
            case.guards = None
        else:
            case.recording = _Recording(list(_leaves(arguments)), replay, outputs)
        return _map(Tensor.clone, outputs)


class OnArrays:
    """`Backend.on_arrays` straight to a recording's memory, as making tensors takes as long as acting."""

    def __init__(self, function: Accelerated, through_tensors: Callable[..., list[Any]], on_cpu: bool) -> None:
        self._function, self._through_tensors, self._on_cpu = function, through_tensors, on_cpu
        self._known: dict[Any, tuple[_Case, _Recording, Guards, _Recording]] = {}

    def __call__(self, *arrays: np.ndarray | None) -> list[Any]:
        shapes = tuple([None if array is None else array.shape for array in arrays])
        if known := self._known.get(shapes):
            case, recording, guards, (inputs, replay, outputs) = known
            if case.recording is recording and not guards.changed():
                for held, array in zip(inputs, arrays, strict=True):
                    if held is not None:
                        held[...] = array
                replay()
                self._function.replays += 1
                return [None if output is None else output.copy() for output in outputs]
        self._function.latest = None
        results, latest = self._through_tensors(*arrays), self._function.latest
        if latest and (made := latest.recording) and latest.guards:
            flat = made._replace(inputs=made.inputs[1:])
            inputs, replay, outputs = flat if self._on_cpu else _through_host(flat)
            views = _Recording(each(Tensor.numpy, inputs), replay, each(Tensor.numpy, outputs))
            self._known[shapes] = latest, made, latest.guards, views
        return results


def _through_host(on_gpu: _Recording) -> _Recording:
    """The same with inputs and outputs in pinned memory, so that a replay waits for the GPU only once."""

    def pinned_like(x: Tensor) -> Tensor:
        return torch.empty(x.shape, dtype=x.dtype, pin_memory=True)

    def copy(targets: list[Any], sources: list[Any]) -> None:
        for target, source in zip(targets, sources, strict=True):
            if target is not None:
                target.copy_(source, non_blocking=True)

    def replay() -> None:
        copy(on_gpu.inputs, inputs)
        on_gpu.replay()
        copy(outputs, on_gpu.outputs)
        torch.cuda.synchronize()

    inputs, outputs = each(pinned_like, on_gpu.inputs), each(pinned_like, on_gpu.outputs)
    return _Recording(inputs, replay, outputs)


def _needs_gradient(result: Any) -> bool:
    return isinstance(result, Tensor) and result.requires_grad


def _can_be_returned(result: Any) -> bool:
    return result is None or isinstance(result, Tensor | int | float | str | np.generic)


# torch's pytree does these two in ten times as long, which is longer than a small network takes to act.
def _leaves(tree: Any, containers: Any = tuple) -> Iterator[Any]:
    """Each container gives its length first, so that differently nested leaves do not look alike."""
    if not isinstance(tree, containers):
        yield tree
        return
    yield len(tree)
    for item in tree.values() if isinstance(tree, dict) else tree:
        if isinstance(item, containers):
            yield from _leaves(item, containers)
        else:
            yield item


def _map(change: Callable[[Tensor], Tensor], tree: Any) -> Any:
    if isinstance(tree, Tensor):
        return change(tree)
    if isinstance(tree, tuple):
        return tuple.__new__(type(tree), [_map(change, item) for item in tree])
    if isinstance(tree, dict):
        return {name: _map(change, item) for name, item in tree.items()}
    return [_map(change, item) for item in tree] if isinstance(tree, list) else tree
