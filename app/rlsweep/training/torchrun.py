"""What torchrun has told this process. The first of its processes learns, and the others act."""

import os

from rlsweep.errors import UsageError
from rlsweep.training.job import Hardware


def rank() -> int | None:
    """None if torchrun did not start it."""
    return int(os.environ["RANK"]) if "TORCHELASTIC_RUN_ID" in os.environ else None


def check(hardware: Hardware) -> None:
    if rank() is None:
        return
    size = int(os.environ["WORLD_SIZE"])
    if hardware.actors != size - 1:
        raise UsageError(f"torchrun has started {size} processes. Add hardware=distributed hardware.actors={size - 1}.")
    if size > int(os.environ["LOCAL_WORLD_SIZE"]) and not hardware.interface:
        raise UsageError("Actors on other machines cannot reach loopback. Add hardware.interface=eth0, or its like.")
