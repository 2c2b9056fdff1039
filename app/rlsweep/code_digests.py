"""Digests of the code in use, to tell later whether it has changed."""

import hashlib
from pathlib import Path

import rlsweep
from rlsweep import loading

of_the_caller: dict[str, str] = {}
"""Of what a notebook or a script has lent."""


def code_digests() -> dict[str, str]:
    """Of rlsweep, and of each of the user's modules."""
    sources = {"rlsweep": sorted(Path(rlsweep.__file__).parent.rglob("*.py"))}
    sources |= {name: [path] for name, path in loading.users_sources().items()}
    return of_the_caller | {
        name: hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()[:12] for name, paths in sources.items()
    }
