"""Which MLflow store a command uses."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from rlsweep.errors import UsageError


def sqlite_uri(path: Path) -> str:
    return "sqlite:///" + quote(str(path))  # unquoted, a ? or % in the path would open another file


@dataclass(frozen=True)
class Address:
    runs_dir: Path
    server: str | None = field(repr=False)
    """MLFLOW_TRACKING_URI, which may hold credentials; None for the database in `runs_dir`."""

    @classmethod
    def of(cls, runs_dir: Path, launch_dir: Path) -> Address:
        uri = os.environ.get("MLFLOW_TRACKING_URI") or None
        if uri and (uri.startswith("file:") or (":" not in uri and uri != "databricks")):
            raise UsageError(
                f"MLFLOW_TRACKING_URI={uri} names a folder, and MLflow no longer stores runs in folders. "
                "Unset it, or give a server's or a database's URI."
            )
        if uri and (relative := re.fullmatch("sqlite:///([^/].*)", uri)):
            uri = f"{sqlite_uri(launch_dir)}/{relative[1]}"
        return cls(runs_dir.resolve(), uri)

    @property
    def database(self) -> Path:
        return self.runs_dir / "mlflow.db"

    @property
    def uri(self) -> str:
        return self.server or sqlite_uri(self.database)

    @property
    def is_http(self) -> bool:
        return self.uri.startswith(("http", "databricks"))

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.redact(self.server).encode()).hexdigest()[:16] if self.server else "local"

    @staticmethod
    def redact(text: str) -> str:
        """Without the credentials and queries of any URI in it."""
        return re.sub(r"\?[^\s'\"]*=[^\s'\"]*", "", re.sub(r"(?<=://)[^\s'\"]*@", "", text))
