"""Writing files so that a crash leaves the old version or the new one, and checking their format version."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rlsweep.errors import UsageError

FORMAT = 1


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` if all goes well."""
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_format(content: dict[str, Any], path: Path) -> dict[str, Any]:
    """The content without its version."""
    version = content.pop("format", None)
    if version != FORMAT:
        raise UsageError(f"{path} has format {version}, and this version of rlsweep reads format {FORMAT}.")
    return content


def write_json(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps({"format": FORMAT, **content}, indent=2) + "\n", "utf-8")


def read_json(path: Path) -> dict[str, Any]:
    try:
        return check_format(json.loads(path.read_bytes()), path)
    except ValueError as error:
        raise UsageError(f"{path} is damaged: {error}") from error
