"""A trainer's `Settings`, without the second that it takes to import torch.

A built-in algorithm's file imports torch like any other, and the command only wants its settings. So it runs just the
statements of that file that the settings refer to. A worker gets them as instances of the real class.
"""

import ast
import copy
import copyreg
import functools
import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

from rlsweep.errors import UsageError
from rlsweep.loading import load_class

_BUILT_IN = "rlsweep.algorithms."
_MEMBERS = "Settings", "new_policy", "step", "close"


def settings_class(trainer: Any) -> Any:
    """From the `_target_` of an algorithm."""
    module, _, name = str(trainer).rpartition(".")
    if module.startswith(_BUILT_IN) and "torch" not in sys.modules and (source := _source(module)):
        for statement in source.body_of(name):
            match statement:
                case ast.Assign(targets=[ast.Name(id="Settings")], value=ast.Name(id=settings)):
                    return source.value_of(settings)
    found = load_class(trainer, "algorithm._target_")
    if missing := [member for member in _MEMBERS if not hasattr(found, member)]:
        raise UsageError(f"algorithm._target_={trainer} cannot be an algorithm: it has no {' or '.join(missing)}.")
    return found.Settings


class _Source:
    def __init__(self, module: str, path: str) -> None:
        self._module, self._path = module, path
        self._values: dict[str, Any] = {"__name__": module}
        self._statements: dict[str, list[ast.stmt]] = {}
        for statement in ast.parse(Path(path).read_bytes(), path).body:
            for name, own in _bindings(statement):
                self._statements.setdefault(name, []).append(own)

    def body_of(self, name: str) -> list[ast.stmt]:
        return [line for each in self._statements.get(name, []) if isinstance(each, ast.ClassDef) for line in each.body]

    def value_of(self, name: str) -> Any:
        for statement in self._statements.pop(name, []):
            match statement:
                case ast.ImportFrom(module=str(module), names=[alias]) if module.startswith(_BUILT_IN) and (
                    (source := _source(module)) and source.has(alias.name)
                ):
                    self._values[name] = source.value_of(alias.name)
                case _:
                    self._run(statement)
        return self._values[name]

    def has(self, name: str) -> bool:
        return name in self._statements or name in self._values

    def _run(self, statement: ast.stmt) -> None:
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and node.id in self._statements:
                self.value_of(node.id)
        code = compile(ast.Module([statement], []), self._path, "exec", dont_inherit=True)
        exec(code, self._values)
        if isinstance(statement, ast.ClassDef):
            place = self._module, statement.name
            copyreg.pickle(self._values[statement.name], lambda settings: (_rebuild, (*place, vars(settings))))


def _bindings(statement: ast.stmt) -> list[tuple[str, ast.stmt]]:
    """The names that it gives values to, each with as little of it as does so."""
    if isinstance(statement, ast.Import | ast.ImportFrom):
        singles = [copy.copy(statement) for _ in statement.names]
        for single, alias in zip(singles, statement.names, strict=True):
            single.names = [alias]
        return [((one.names[0].asname or one.names[0].name).partition(".")[0], one) for one in singles]
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return [(statement.name, statement)]
    stored = (node for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    return [(node.id, statement) for node in stored]


@functools.cache
def _source(module: str) -> _Source | None:
    spec = importlib.util.find_spec(module) if module.count(".") == 2 else None
    return _Source(module, spec.origin) if spec and spec.origin else None


def _rebuild(module: str, name: str, fields: dict[str, Any]) -> Any:
    source = None if "torch" in sys.modules else _source(module)
    return (source.value_of(name) if source else getattr(importlib.import_module(module), name))(**fields)
