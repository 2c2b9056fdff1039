"""Handing other processes what the caller has defined in a notebook or a script.

There it stands in a `__main__` of its own, which multiprocessing sets up in every worker. Its files are temporary.
"""

import hashlib
import io
import pickle
import re
import sys
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cloudpickle

from rlsweep import code_digests, generators
from rlsweep.errors import UsageError, describe

MAIN = "__main__"
_SOURCE = "from rlsweep.api.lending import receive\n\nreceive(globals())\n"
_INCIDENTAL = re.compile(r"[0-9a-f]{32}|.*<lambda>")  # cloudpickle's id for a class; where a lambda stands


def is_importable(thing: Any) -> bool:
    module = sys.modules.get(getattr(thing, "__module__", MAIN))
    name = getattr(thing, "__qualname__", "")
    return module is not None and module.__name__ != MAIN and getattr(module, name, None) is thing


class _Survey(cloudpickle.Pickler):
    """Finds all that an object leads to, and writes what is the same for the same code and data in any process."""

    def __init__(self, thing: Any) -> None:
        super().__init__(text := io.BytesIO())
        self.reached: dict[int, Any] = {}
        self.dump(thing)
        self.digest = hashlib.sha256(text.getvalue()).hexdigest()[:12]

    def persistent_id(self, thing: Any) -> Any:
        self.reached[id(thing)] = thing
        if isinstance(thing, types.CodeType):
            return thing.co_code, thing.co_names, thing.co_consts
        if type(thing) is dict and "__firstlineno__" in thing:  # a class's attributes
            return [item for item in thing.items() if item[0] != "__firstlineno__"]
        if isinstance(thing, generators.KINDS):
            return 0  # they are seeded anew for each run
        if type(thing).__module__.startswith("gymnasium.spaces"):
            return repr(thing).encode()  # without their generators
        if type(thing) is str:
            return (
                0 if _INCIDENTAL.fullmatch(thing) else [thing.encode(errors="replace")]
            )  # never a reference to an equal one
        return None


def digests_of(things: Mapping[str, Any]) -> dict[str, str]:
    return {f"{MAIN}.{name}": _Survey(thing).digest for name, thing in things.items()}


def lend(text: str, given: Mapping[str, Any], folder: Path) -> Path | None:
    """What is `given` by name, and what the `text` of the settings names in `__main__` or in Gymnasium's registry."""
    own = vars(sys.modules[MAIN])
    things = {name: own[name] for name in re.findall(rf"{MAIN}[.:](\w+)", text) if name in own} | dict(given)
    registry = getattr(sys.modules.get("gymnasium"), "registry", {})
    words = set(re.findall(r"[\w./-]+", text))
    specs = {key: spec for key, spec in registry.items() if {key, key.rpartition("-v")[0]} & words}
    if not (things or specs):
        return None
    try:
        digests, reached = digests_of(things | specs), _Survey((things, specs)).reached
        kinds = type, types.FunctionType, *generators.KINDS
        things = {name: x for name, x in own.items() if id(x) in reached and isinstance(x, kinds)} | things
        (folder / "main.pickle").write_bytes(cloudpickle.dumps((things, specs, digests)))
    except Exception as error:
        raise UsageError(
            f"Cannot send {', '.join(things | specs)} to the processes that train. {describe(error)}. "
            "Open files and connections in its constructor, or move it into a module."
        ) from error
    (folder / "main.py").write_text(_SOURCE)
    return folder / "main.py"


def receive(namespace: dict[str, Any]) -> None:
    things, specs, digests = pickle.loads(Path(namespace["__file__"]).with_suffix(".pickle").read_bytes())
    namespace.update(things)
    code_digests.of_the_caller.update(digests)
    if specs:
        sys.modules["gymnasium"].registry.update(specs)
