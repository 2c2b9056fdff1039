"""What produced a sweep: the command, the code and the libraries."""

import hashlib
import importlib.metadata
import platform
import shlex
import sys
import uuid
from pathlib import Path

import rlsweep
from rlsweep.store.sweep import SweepRecord

_LIBRARIES = ("rlsweep", "torch", "numpy", "numba", "gymnasium", "hydra-core")

command_line = ["rlsweep", *sys.argv[1:]]
"""As typed, before the entry point rearranges it for Hydra."""


def new_sweep_record(tracker: str) -> SweepRecord:
    source = b"".join(path.read_bytes() for path in sorted(Path(rlsweep.__file__).parent.rglob("*.py")))
    versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    versions |= {"python": platform.python_version(), "code": hashlib.sha256(source).hexdigest()[:12]}
    return SweepRecord(uuid.uuid4().hex, shlex.join(command_line), versions, tracker)
