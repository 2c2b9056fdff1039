"""Writing files so that a crash leaves the old version or the new one, and checking their format version."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from rlsweep.errors import UsageError

FORMAT = 1


class Damaged(UsageError):
    """A stored file cannot be read."""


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
        raise Damaged(f"{path} has format {version}, and this version of rlsweep reads format {FORMAT}.")
    return content


def write_json(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps({"format": FORMAT, **content}, indent=2) + "\n", "utf-8")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever goes wrong in making sense of the file is its damage."""
    try:
        yield
    except FileNotFoundError as error:
        raise Damaged(f"{path} is missing.") from error
    except (ValueError, TypeError, LookupError, AttributeError, yaml.YAMLError) as error:
        raise Damaged(f"{path} is damaged: {' '.join(str(error).split())[:200]}") from error


def read_json(path: Path) -> dict[str, Any]:
    with reading(path):
        return check_format(json.loads(path.read_bytes()), path)


def is_whole_archive(path: Path) -> bool:
    """A checkpoint is a zip file, and torch does not look at its checksums."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error:
        return False
