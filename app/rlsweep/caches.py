"""Finding a folder for a cache, also where the installation and the home folder are read-only."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path


def is_writable(folder: Path) -> bool:
    """Makes it if need be."""
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        return os.access(folder, os.W_OK)
    return False


def users_folder(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or os.path.expanduser(usual))  # noqa: PTH111  (Path's raises without a home)


def cache_folder(name: str, *preferred: Path) -> Path:
    for folder in *preferred, users_folder("XDG_CACHE_HOME", "~/.cache") / "rlsweep" / name:
        if folder.is_absolute() and is_writable(folder):
            return folder
    private = Path(tempfile.gettempdir()) / f"rlsweep-{os.getuid()}"
    private.mkdir(0o700, exist_ok=True)
    if private.lstat().st_uid != os.getuid() or private.lstat().st_mode & 0o022:  # what is cached gets run
        private = Path(tempfile.mkdtemp())
    (private / name).mkdir(exist_ok=True)
    return private / name
