"""Finding what a config names, and keeping track of the user's code."""

import importlib
import pkgutil
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rlsweep.errors import UsageError, describe

named_modules: set[str] = set()
"""Those that configs have named so far."""
sources_elsewhere: dict[str, Path] = {}
"""What `users_sources` gave in other processes."""


@contextmanager
def repeatably() -> Iterator[None]:
    """What a module draws at random while it is imported must be the same in every process."""
    from rlsweep import generators

    with generators.lent(), generators.Generators(0), generators.seeding_new_ones():
        yield


def import_all(modules: Iterable[str]) -> None:
    for module in sorted(filter(None, modules)):
        if module not in sys.modules:
            with repeatably():
                importlib.import_module(module)
        named_modules.add(module)


def resolve(name: Any, setting: str) -> Any:
    if (own := re.match(r"__main__[.:](\w+)", str(name))) and not hasattr(sys.modules["__main__"], own[1]):
        raise UsageError(
            f"{setting}={name} is from a notebook or a script. Define {own[1]} there, and use rlsweep.open."
        )
    try:
        if str(name).startswith("rlsweep.") or str(name).rpartition(".")[0] in sys.modules:
            return pkgutil.resolve_name(name)
        with repeatably():
            return pkgutil.resolve_name(name)
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"Cannot load {setting}={name}. {describe(error)}") from error


def load_class(name: Any, setting: str, base: type = object) -> Any:
    """Only a class of the expected kind, so that a config inside a checkpoint cannot call whatever it likes."""
    found = resolve(name, setting)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UsageError(f"{setting}={name} is not a {'class' if base is object else f'subclass of {base.__name__}'}.")
    named_modules.add(found.__module__)
    return found


def users_sources() -> dict[str, Path]:
    """The modules that configs have named, and what those imported from outside the installed libraries."""
    installed = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib", "scripts")})
    sources = dict(sources_elsewhere)
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        is_users = name in named_modules or not (file.startswith(installed) or "-packages/" in file)
        if is_users and Path(file).is_file() and not name.startswith(("rlsweep", "hydra_plugins", "__")):
            sources[name] = Path(file)
    return sources
