"""Text that a config takes from environment variables may be a credential, so only the reference to it is stored."""

import json
import os
import re
from collections.abc import Callable, Collection
from typing import Any
from urllib.parse import quote, quote_plus

from rlsweep.errors import UsageError

_SHORTEST_PART = 6  # a shorter value is hidden only where it stands alone, or it would match by chance
_WAYS_TO_SHOW: tuple[Callable[[str], str], ...] = (
    lambda text: repr(text)[1:-1],
    lambda text: repr(f'{text}"')[1:-2],  # beside a double quote, a single one is escaped
    lambda text: ascii(text)[1:-1],
    lambda text: repr(os.fsencode(text))[2:-1],
    lambda text: json.dumps(text)[1:-1],
    lambda text: quote(os.fsencode(text)),
    lambda text: quote_plus(os.fsencode(text)),
)


in_use: set[str] = set()
"""The variables that this command's configs have referred to."""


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


def scrub(message: str, variables: Collection[str]) -> str:
    """The same for a message, which may show a value escaped, quoted for a URL, or with its spaces changed."""
    for name in sorted(variables, key=lambda name: -len(os.environ.get(name, ""))):
        forms = {os.environ.get(name, "")}
        for _ in range(2):  # an error often quotes another
            forms |= {shown(form) for form in forms for shown in _WAYS_TO_SHOW}
        for form in sorted(filter(str.strip, forms), key=len, reverse=True):
            pattern = r"\s+".join(map(re.escape, form.split()))
            pattern = (
                pattern if len(os.environ[name]) >= _SHORTEST_PART else rf"(?<=['\"]){pattern}(?=['\"])|\A{pattern}\Z"
            )
            message = re.sub(pattern, f"${{oc.env:{name}}}", message)
    return message


def reveal(value: Any) -> Any:
    """The inverse of `hide`."""
    return _map_text(value, lambda text: re.sub(r"\$\{oc\.env:(\w+)\}", _look_up, text))


def _look_up(reference: re.Match[str]) -> str:
    if reference[1] not in os.environ:
        raise UsageError(f"This run's config needs the environment variable {reference[1]}, which is not set.")
    in_use.add(reference[1])
    return os.environ[reference[1]]


def _map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_map_text(item, change) for item in value)
    return change(value) if isinstance(value, str) else value
