"""What a function's Python depends on. While none of it changes, the function does what it did before.

A trace follows one call. For each frame it notes whatever the frame's code can reach by the names that it uses, from
its arguments, its globals and what is returned to it: each as a way to read it again, and the value that it first had.
What two calls have both reached outlives a call, and is guarded. The rest were temporaries.
"""

import dis
import enum
import functools
import operator
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

_ABSENT = object()
_VALUES = (
    *(types.NoneType, bool, int, float, complex, str, bytes, slice, range, frozenset, types.EllipsisType, enum.Enum),
    *(np.generic, np.dtype, torch.dtype, torch.device, torch.memory_format, torch.layout, torch.finfo),
)
_PURE = {"torch", "numpy", "math", "builtins", "operator", "_operator", "itertools", "functools", "_functools"}
_PURE |= {"collections", "contextlib", "typing", "abc", "enum", "dataclasses", "copy", "importlib", "lazy_loader"}
_PURE |= {"warnings", "_frozen_importlib", "_frozen_importlib_external"}
"""Libraries whose functions depend on nothing but their arguments, numpy.random aside."""
_EFFECTS = {"print", "open", "input", "breakpoint", "eval", "exec", "globals", "vars", "getattr", "hasattr", "setattr"}
_ON_HOST = {"numpy", "tolist", "manual_seed", "set_rng_state"}
_MOST_READINGS, _LARGEST_ARRAY = 20_000, 2**16
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


class Reading(NamedTuple):
    name: str
    read: Callable[[], Any]
    value: Any
    by_identity: bool

    @property
    def holds(self) -> bool:
        now = self.read()
        return now is self.value or (type(now) is type(self.value) and isinstance(now, _VALUES) and now == self.value)


class Guards:
    def __init__(self, readings: Iterable[Reading]) -> None:
        self._readings = list(readings)
        same, equal = ([each for each in self._readings if each.by_identity is kind] for kind in (True, False))
        self._same = [each.read for each in same], [each.value for each in same]
        self._equal = [each.read for each in equal], [each.value for each in equal]

    def changed(self) -> str | None:
        """The name of something that is not as it was."""
        (measures, measured), (reads, values) = self._equal, self._same
        is_same = map(operator.is_, map(operator.call, reads), values, strict=True)
        if list(map(operator.call, measures)) == measured and all(is_same):
            return None
        return next((each.name for each in self._readings if not each.holds), None)


class _Code(NamedTuple):
    names: frozenset[str]
    globals: frozenset[str]
    imports: frozenset[str]


@functools.cache
def _scan(code: types.CodeType) -> _Code:
    used = [(each.opname, each.argval) for each in dis.get_instructions(code) if each.opcode in dis.hasname]
    named_globally = frozenset(name for kind, name in used if kind.endswith("_GLOBAL"))
    imports = frozenset(name for kind, name in used if kind == "IMPORT_NAME")
    return _Code(frozenset(name for kind, name in used if not kind.endswith("_GLOBAL")), named_globally, imports)


def _is_pure(module: Any) -> bool:
    return str(module).partition(".")[0] in _PURE and not str(module).startswith("numpy.random")


def _is_written_in_python(kind: type) -> bool:
    return kind.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE


class Trace:
    """Of one call. Code that is not a library's or this package's is followed strictly, as it may be a user's."""

    def __init__(self) -> None:
        self._readings: dict[tuple[int, Any], Reading] = {}
        self._opaque: dict[int, str] = {}  # what may change, or have effects, without showing it
        self._visited: dict[tuple[int, frozenset[str], bool], Any] = {}  # which keeps their ids in use
        self.obstacle: str | None = None

    @contextmanager
    def following(self, function: Callable[..., Any]) -> Iterator[None]:
        self._visit(function, "the function", frozenset(), strict=True)
        before = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(before)

    def lasting(self, later: Trace) -> tuple[Guards, str | None]:
        """Guards for what both calls could read, and the name of anything that differed for them, or has since."""
        for key in self._opaque.keys() & later._opaque.keys():
            later.obstacle = later.obstacle or f"it uses {self._opaque[key]}, whose state or effects cannot be followed"
        both = [key for key in later._readings if key in self._readings]
        guards = Guards(later._readings[key] for key in both)
        return guards, Guards(self._readings[key] for key in both).changed() or guards.changed()

    def _on_call(self, frame: types.FrameType, event: str, _: Any) -> Any:
        code, module = frame.f_code, frame.f_globals.get("__name__", "")
        if module.startswith("rlsweep.accelerate") or _is_pure(module):
            self._enter_library(frame, module)
        else:
            self._enter(frame)
        if (
            frame.f_back
            and not _is_pure(frame.f_back.f_globals.get("__name__"))
            and code.co_name != "__torch_dispatch__"
        ):
            frame.f_trace_lines = False
            return self._on_return
        return None

    def _on_return(self, frame: types.FrameType, event: str, value: Any) -> Any:
        caller = frame.f_back
        if event == "return" and caller and not caller.f_globals.get("__name__", "").startswith("rlsweep.accelerate"):
            self._visit(value, f"{frame.f_code.co_name}()", _scan(caller.f_code).names, strict=True)
        return self._on_return

    def _enter_library(self, frame: types.FrameType, module: str) -> None:
        """Only a layer's or an optimiser's own attributes can be a user's doing."""
        code = frame.f_code
        if module.startswith("torch") and (reads := _ON_HOST.intersection(code.co_names)):
            self.obstacle = self.obstacle or f"it uses {min(reads)}(), through torch's {code.co_name}"
        if code.co_argcount and module.startswith(("torch.nn.modules", "torch.optim", "rlsweep.accelerate.fused")):
            owner = frame.f_locals.get(code.co_varnames[0])
            if isinstance(owner, torch.nn.Module) or not module.startswith("torch.nn"):
                self._visit(owner, type(owner).__name__, frozenset(code.co_names), strict=False)

    def _enter(self, frame: types.FrameType) -> None:
        code, space = _scan(frame.f_code), frame.f_globals
        for name in (code.globals & _EFFECTS) - space.keys() | code.names & {*_ON_HOST, "__dict__"}:
            self.obstacle = self.obstacle or f"{frame.f_code.co_qualname} uses {name}"
        for name, value in frame.f_locals.items():
            self._visit(value, name, code.names, strict=True)
        for name in code.globals & space.keys():
            self._visit(self._note(space, name, name, partial(space.get, name, _ABSENT)), name, code.names, True)
        for name in code.imports & sys.modules.keys():
            self._visit(sys.modules[name], name, code.names, strict=True)

    def _note(self, owner: Any, key: Any, name: str, read: Callable[[], Any], by_identity: bool = True) -> Any:
        value = read()
        if (id(owner), key) not in self._readings:
            self._readings[id(owner), key] = Reading(name, read, value, by_identity)
        return value

    def _visit(self, value: Any, name: str, names: frozenset[str], strict: bool) -> None:
        if isinstance(value, _VALUES) or value is _ABSENT or (id(value), names, strict) in self._visited:
            return
        if len(self._readings) > _MOST_READINGS or name.count(".") + name.count("[") > 100:
            self.obstacle = self.obstacle or f"it can read too much to keep watch on, such as {name[:60]}"
            return
        self._visited[id(value), names, strict] = value
        if isinstance(value, types.FunctionType):  # its closure and defaults are read by its own code
            names = frozenset(value.__code__.co_names) | names & vars(value).keys()
            strict = not (_is_pure(value.__module__) or str(value.__module__).startswith("rlsweep.accelerate"))
        for part_name, part in self._parts(value, name, names, strict):
            self._visit(part, part_name, names, strict)

    def _parts(self, value: Any, name: str, names: frozenset[str], strict: bool) -> Iterator[tuple[str, Any]]:
        if isinstance(value, Tensor):
            self._note_tensor(value, name)
            yield from self._attributes(value, name, names & vars(value).keys(), strict)
        elif isinstance(value, np.ndarray):
            if strict and (value.nbytes > _LARGEST_ARRAY or value.dtype.hasobject):
                self._opaque[id(value)] = name
            elif strict:
                self._note(value, "bytes", name, value.tobytes, by_identity=False)
        elif isinstance(value, types.FunctionType):
            for variable, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
                yield variable, self._note(cell, "", variable, partial(_contents, cell))
            yield from self._attributes(value, name, names & vars(value).keys(), strict)
        elif isinstance(value, types.MethodType):
            yield from ((name, value.__func__), (name, value.__self__))
        elif isinstance(value, partial):
            yield from ((name, value.func), (name, value.args), (name, value.keywords))
        elif isinstance(value, property | staticmethod | classmethod):
            yield name, value.fget if isinstance(value, property) else value.__func__
        elif isinstance(value, types.ModuleType):
            if not (_is_pure(value.__name__) and value is not np):
                yield from self._attributes(value, name, names & vars(value).keys(), strict)
        elif isinstance(value, types.BuiltinMethodType) and isinstance(value.__self__, list | dict | set | Tensor):
            yield name, value.__self__
            if value.__name__ in _ON_HOST:
                self._opaque[id(value)] = name
        else:
            yield from self._items(value, name)
            yield from self._object(value, name, names, strict)

    def _note_tensor(self, tensor: Tensor, name: str) -> None:
        """Its numbers may change, as a replay reads them where they are."""
        if not tensor.is_meta and torch._C._has_storage(tensor):
            self._note(tensor, "address", f"{name}.data", tensor.data_ptr, by_identity=False)
        if isinstance(tensor, torch.nn.Parameter):
            for attribute in "requires_grad", "grad":
                self._note(tensor, attribute, f"{name}.{attribute}", partial(getattr, tensor, attribute))

    def _items(self, value: Any, name: str) -> Iterator[tuple[str, Any]]:
        if isinstance(value, tuple):
            yield from ((f"{name}[{index}]", item) for index, item in enumerate(value))
        elif isinstance(value, list | dict | set):
            self._note(value, len, name, value.__len__, by_identity=False)
            if isinstance(value, set):
                self._note(value, set, name, partial(frozenset, value), by_identity=False)
                return
            read = partial(dict.get, value) if isinstance(value, dict) else value.__getitem__
            for key in list(value if isinstance(value, dict) else range(len(value))):
                label = f"{name}[{key!r}]" if isinstance(key, int | str) else f"{name}[...]"
                yield label, self._note(value, key, label, partial(read, key))

    def _object(self, value: Any, name: str, names: frozenset[str], strict: bool) -> Iterator[tuple[str, Any]]:
        kind = value if isinstance(value, type) else type(value)
        compiled = [base for base in kind.__mro__ if not _is_written_in_python(base)]
        if callable(value) and not _is_written_in_python(kind):
            home = getattr(value, "__objclass__", value)
            is_pure = _is_pure(getattr(home, "__module__", None) or type(getattr(value, "__self__", value)).__module__)
            if strict and not is_pure:
                self._opaque[id(value)] = name
        elif strict and value is not kind and not issubclass(compiled[0], list | dict | set | tuple) and compiled[1:]:
            self._opaque[id(value)] = name
        if _is_written_in_python(kind) and not (value is kind and _is_pure(kind.__module__)):
            yield from self._attributes(value, name, names, strict)

    def _attributes(self, owner: Any, name: str, names: Iterable[str], strict: bool) -> Iterator[tuple[str, Any]]:
        kinds = (owner if isinstance(owner, type) else type(owner)).__mro__
        own = {} if isinstance(owner, type) or not kinds[0].__dictoffset__ else vars(owner)
        tables = [own]
        if isinstance(owner, torch.nn.Module):
            tables += [owner._parameters, owner._buffers, owner._modules]
        for key in names:
            label = f"{name}.{key}"
            if (table := next((table for table in tables if key in table), None)) is not None:
                yield label, self._note(table, key, label, partial(table.get, key))
            elif kind := next((kind for kind in kinds if key in vars(kind)), None):
                found = vars(kind)[key]
                if isinstance(found, types.MemberDescriptorType) and owner is kind:
                    continue
                if isinstance(found, types.MemberDescriptorType) or not hasattr(found, "__get__"):
                    yield label, self._note(owner, key, label, partial(getattr, owner, key, _ABSENT))
                elif not _is_pure(kind.__module__) and not key.startswith("__") and not issubclass(kind, tuple):
                    if strict and not isinstance(found, property) and not kind.__module__.startswith("rlsweep."):
                        self._note(own, key, label, partial(own.get, key))  # a method may be shadowed later
                    yield label, found


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _ABSENT
