"""Digests of the code in use, to tell later whether it has changed."""

import hashlib
import sys
import sysconfig
from pathlib import Path

import rlsweep
from rlsweep import loading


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
