"""What produced a sweep: the command, the config, the code and the libraries."""

import hashlib
import importlib.metadata
import json
import os
import platform
import shlex
import sys
import sysconfig
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import rlsweep
from rlsweep import credentials, loading
from rlsweep.store.sweep import SweepRecord

_LIBRARIES = ("rlsweep", "torch", "numpy", "numba", "gymnasium", "hydra-core")
FREE_TO_CHANGE = ("hardware", "runs_dir", "checkpoint_seconds", "keep_replay")
"""Settings that have no bearing on what is learned."""

command_line = ["rlsweep", *sys.argv[1:]]
"""As typed, before the entry point rearranges it for Hydra."""


def new_sweep_record(configs: Sequence[dict[str, Any]], study: str, tracker: str) -> SweepRecord:
    code = code_digests()
    versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    versions |= {"python": platform.python_version(), "code": code["rlsweep"]}
    return SweepRecord(
        uuid.uuid4().hex,
        shlex.join(command_line),
        versions,
        tracker,
        _config_digest([*configs, {"study": study}]),
        code,
    )


def _config_digest(configs: Sequence[dict[str, Any]]) -> str:
    text = json.dumps([{key: value for key, value in c.items() if key not in FREE_TO_CHANGE} for c in configs])
    digest = hashlib.sha256(text.encode()).digest()
    if values := [os.environ.get(name) for name in credentials.variables_in(text)]:
        digest = hashlib.scrypt(repr(values).encode(), salt=digest, n=2**14, r=8, p=1)  # slow, as for a password
    return digest.hex()[:16]


def code_digests() -> dict[str, str]:
    """Of rlsweep, the modules that configs have named, and what those imported from outside the installed libraries."""
    installed = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib", "scripts")})
    sources = {"rlsweep": sorted(Path(rlsweep.__file__).parent.rglob("*.py"))}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        is_users = name in loading.named_modules or not (file.startswith(installed) or "-packages/" in file)
        if is_users and Path(file).is_file() and not name.startswith(("rlsweep", "hydra_plugins", "__")):
            sources[name] = [Path(file)]
    return {
        name: hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()[:12] for name, paths in sources.items()
    }


def changed_code(old: dict[str, str], new: dict[str, str]) -> list[str]:
    return [name for name in old.keys() & new.keys() if old[name] != new[name]]
