"""Text that a config takes from environment variables may be a credential, so only the reference to it is stored."""

import os
import re
from collections.abc import Callable, Collection
from typing import Any

from rlsweep.errors import UsageError

_SHORTEST_PART = 6  # a shorter value is hidden only where it stands alone, or it would match by chance


def variables_in(text: str) -> list[str]:
    return sorted(set(re.findall(r"\$\{\s*oc\.env:\s*(\w+)", text)))


def hide(value: Any, variables: Collection[str]) -> Any:
    """With `${oc.env:NAME}` in place of those variables' values, in text that is nested at will."""
    names = {os.environ[name]: name for name in variables if os.environ.get(name)}
    patterns = [
        re.escape(secret) if len(secret) >= _SHORTEST_PART else rf"\A{re.escape(secret)}\Z"
        for secret in sorted(names, key=len, reverse=True)
    ]
    if not patterns:
        return value
    return _map_text(value, lambda text: re.sub("|".join(patterns), lambda m: f"${{oc.env:{names[m[0]]}}}", text))


def reveal(value: Any) -> Any:
    """The inverse of `hide`."""
    return _map_text(value, lambda text: re.sub(r"\$\{oc\.env:(\w+)\}", _look_up, text))


def _look_up(reference: re.Match[str]) -> str:
    if reference[1] not in os.environ:
        raise UsageError(f"This run's config needs the environment variable {reference[1]}, which is not set.")
    return os.environ[reference[1]]


def _map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_map_text(item, change) for item in value)
    return change(value) if isinstance(value, str) else value
