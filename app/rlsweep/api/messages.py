"""What passes between a caller and its server."""

from pathlib import Path
from typing import NamedTuple


class Order(NamedTuple):
    arguments: list[str]
    main: Path | None
    """Stands for the caller's `__main__`."""
    columns: int | None
    """Of a line that can be drawn again, if the caller's output has one."""


class Started(NamedTuple):
    pid: int


class Ended(NamedTuple):
    status: int
    error: str
    sweep: Path | None
