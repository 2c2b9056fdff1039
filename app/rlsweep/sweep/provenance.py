"""What produced a sweep: the command, the config, the code and the libraries."""

import hashlib
import importlib.metadata
import json
import os
import platform
import shlex
import time
import uuid
from collections.abc import Collection, Sequence
from typing import Any

from rlsweep import credentials
from rlsweep.code_digests import code_digests
from rlsweep.config.arguments import command_line
from rlsweep.store.sweep import SweepRecord

_LIBRARIES = ("rlsweep", "torch", "numpy", "numba", "gymnasium", "hydra-core")
FREE_TO_CHANGE = ("hardware", "runs_dir", "checkpoint_seconds", "keep_replay")
"""Settings that have no bearing on what is learned."""


def new_sweep_record(
    configs: Sequence[dict[str, Any]], study: str, tracker: str, variables: Collection[str]
) -> SweepRecord:
    code = code_digests()
    versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    versions |= {"python": platform.python_version(), "code": code["rlsweep"]}
    return SweepRecord(
        uuid.uuid4().hex,
        shlex.join(command_line),
        versions,
        tracker,
        _config_digest([*configs, {"study": study}], variables),
        code,
        variables=tuple(variables),
        started=time.time(),
        names=tuple(dict.fromkeys(config["name"] for config in configs)),
    )


def _config_digest(configs: Sequence[dict[str, Any]], variables: Collection[str]) -> str:
    text = json.dumps([{key: value for key, value in c.items() if key not in FREE_TO_CHANGE} for c in configs])
    digest = hashlib.sha256(text.encode()).digest()
    if values := [os.environ.get(name) for name in [*credentials.variables_in(text), *variables]]:
        digest = hashlib.scrypt(repr(values).encode(), salt=digest, n=2**14, r=8, p=1)  # slow, as for a password
    return digest.hex()[:16]
