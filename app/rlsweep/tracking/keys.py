"""Users' text as names that MLflow accepts."""

import functools
import re
import zlib

_LONGEST = 250


@functools.cache
def key_for(name: str) -> str:
    """One that has to change gets a checksum, so that two names never become one."""
    parts = re.sub(r"[^\w\-. :/]", "_", name).split("/")
    clean = "/".join("_" + part if not part.strip(".") or part.startswith("..") else part for part in parts)
    if clean == name and len(name) <= _LONGEST:
        return name
    return f"{clean[: _LONGEST - 9]}-{zlib.crc32(name.encode(errors='replace')):08x}"
