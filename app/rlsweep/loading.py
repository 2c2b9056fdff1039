"""Finding a class that a config names."""

import pkgutil
from typing import Any

from rlsweep.errors import UsageError, describe

named_modules: set[str] = set()
"""Those that configs have named so far."""


def load_class(name: Any, setting: str, base: type = object) -> Any:
    """Only a class of the expected kind, so that a config inside a checkpoint cannot call whatever it likes."""
    try:
        found = pkgutil.resolve_name(name)
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"Cannot load {setting}={name}. {describe(error)}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UsageError(f"{setting}={name} is not a {'class' if base is object else f'subclass of {base.__name__}'}.")
    named_modules.add(found.__module__)
    return found
