"""Opening an MLflow store, and looking after the local one."""

import functools
import sqlite3
import sys
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.request import url2pathname

import psutil
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.db.utils import (
    _get_latest_schema_revision,
    _get_schema_version,
    _initialize_tables,
    create_sqlalchemy_engine,
)
from mlflow.store.tracking.dbmodels.models import SqlLatestMetric, SqlMetric, SqlParam
from sqlalchemy import Engine, create_engine, delete, false
from sqlalchemy.orm import configure_mappers

from rlsweep.errors import UsageError
from rlsweep.store.address import Address, sqlite_uri
from rlsweep.store.files import replacing

TEST_METRICS = "test/"
"""Starts the names of those that `rlsweep evaluate` logs."""
_LOCAL_FILE_SYSTEMS = {"apfs", "btrfs", "ext3", "ext4", "f2fs", "hfs", "overlay", "tmpfs", "xfs", "zfs"}
_ARTIFACT_COLUMNS = {"experiments": "artifact_location", "runs": "artifact_uri", "logged_models": "artifact_location"}


class Silent(Exception):
    """A server that takes requests and does not answer."""


def connect(address: Address, patience: float = 5) -> MlflowClient:
    """A server has so many seconds for its first answer."""
    if address.server is None:
        address.runs_dir.mkdir(parents=True, exist_ok=True)
        # MLflow's own set-up is safe neither against a second process nor against being killed halfway.
        with FileLock(address.runs_dir / ".mlflow.lock"):
            _upgrade(address) if address.database.exists() else _create(address)
            _leave_wal_on_a_network(address.database)
            _follow_move(address)
    if address.server is None or address.server.startswith("sqlite"):
        return _open(address)
    answer: Future[MlflowClient] = Future()

    def ask() -> None:
        try:
            (client := _open(address)).search_experiments(max_results=1)
            answer.set_result(client)
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    if not wait([answer], patience).done:
        raise Silent(f"the server did not answer within {patience:g} s")
    return answer.result()


def warm_up() -> None:
    """What the first `connect` of a process does besides."""
    _latest_version()
    configure_mappers()


def _open(address: Address) -> MlflowClient:
    if address.server and not address.is_http and (version := _older_version(address.uri)):
        raise UsageError(
            f"The database has the schema {version} of another MLflow, which may still be using it. "
            "To upgrade it, back it up and run: mlflow db upgrade URI"
        )
    return MlflowClient(address.uri)


@contextmanager
def engine_for(uri: str) -> Iterator[Engine]:
    engine = create_engine(uri, connect_args={"timeout": 60} if uri.startswith("sqlite") else {})
    try:
        yield engine
    finally:
        engine.dispose()


_latest_version = functools.cache(_get_latest_schema_revision)


def _older_version(uri: str) -> str | None:
    """Or a newer one. None for the present schema, or an empty database."""
    with engine_for(uri) as engine:
        version = _get_schema_version(engine)
    return None if version == _latest_version() else version


def _create(address: Address) -> None:
    with replacing(address.database) as draft:
        _migrate(draft)
        if _is_local(address.runs_dir):
            with closing(sqlite3.connect(draft)) as database:
                database.execute("PRAGMA journal_mode=WAL")  # so that the UI's reads never block a write


def _migrate(draft: Path) -> None:
    engine = create_sqlalchemy_engine(sqlite_uri(draft))
    with engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA synchronous=OFF")  # a draft that is cut short is thrown away
    _initialize_tables(engine)
    engine.dispose()


def _copy(source: Path, target: Path) -> None:
    """In one transaction, and with whatever is still in the source's log."""
    with closing(sqlite3.connect(source, timeout=60)) as old, closing(sqlite3.connect(target, timeout=60)) as new:
        old.backup(new)


def _upgrade(address: Address) -> None:
    """A draft is migrated, so that a failure, as with the schema of a newer MLflow, leaves the store as it was."""
    if version := _older_version(address.uri):
        kept = address.database.with_name(f"mlflow-{version}.db")
        with tempfile.TemporaryDirectory(dir=address.runs_dir) as scratch:
            _copy(address.database, draft := Path(scratch) / "draft.db")
            _migrate(draft)
            _copy(address.database, kept)
            _copy(draft, address.database)
        print(
            f"The MLflow store has been upgraded for this version of MLflow. A copy of it is {kept}.", file=sys.stderr
        )


def _is_local(folder: Path) -> bool:
    mounts = [mount for mount in psutil.disk_partitions(all=True) if folder.is_relative_to(mount.mountpoint)]
    return bool(mounts) and max(reversed(mounts), key=lambda mount: len(mount.mountpoint)).fstype in _LOCAL_FILE_SYSTEMS


def _leave_wal_on_a_network(path: Path) -> None:
    """That mode needs memory that all users of the file share."""
    if not _is_local(path.parent):
        with closing(sqlite3.connect(path, timeout=60)) as database:
            database.execute("PRAGMA journal_mode=DELETE")


def _follow_move(address: Address) -> None:
    """MLflow keeps absolute paths to artifacts, which go stale when the folder is moved or copied.

    Another `runs_dir` may use this database too, so a path changes only if its artifacts are seen to be here.
    """
    here = _artifact_root(address)
    with closing(sqlite3.connect(address.database, timeout=60)) as database, database:
        roots = database.execute("SELECT DISTINCT artifact_location FROM experiments").fetchall()
        for (root,) in roots:
            if root != here and root.startswith("file://") and root.endswith("/artifacts"):
                runs = database.execute("SELECT run_uuid FROM runs WHERE instr(artifact_uri, ?) = 1", [f"{root}/"])
                found = [(address.runs_dir / "artifacts" / run).exists() for (run,) in runs]
                is_gone = not Path(url2pathname(root.removeprefix("file://"))).parent.exists()
                for table, column in _ARTIFACT_COLUMNS.items() if any(found) or (is_gone and not found) else ():
                    database.execute(
                        f"UPDATE {table} SET {column} = :here || substr({column}, length(:root) + 1) "
                        f"WHERE substr({column} || '/', 1, length(:root) + 1) = :root || '/'",
                        {"here": here, "root": root},
                    )


def forget(address: Address, run_id: str, metrics: bool) -> None:
    """A run's params, and perhaps the metrics of its training. MLflow's own interface cannot take either back."""
    with engine_for(address.uri) as engine, engine.begin() as connection:
        for model in (SqlParam, SqlMetric, SqlLatestMetric) if metrics else (SqlParam,):
            later = model.key.startswith(TEST_METRICS) if model is not SqlParam else false()
            connection.execute(delete(model).where(model.run_uuid == run_id, ~later))


def _artifact_root(address: Address) -> str:
    return (address.runs_dir / "artifacts").as_uri()


def experiment_id(client: MlflowClient, address: Address, name: str) -> str:
    """Found or created. A deleted experiment still holds its name, so its successor is numbered."""
    number = 1
    while True:
        candidate = name if number == 1 else f"{name} ({number})"
        experiment = client.get_experiment_by_name(candidate)
        if experiment is None:
            try:
                return client.create_experiment(candidate, None if address.is_http else _artifact_root(address))
            except MlflowException:
                if client.get_experiment_by_name(candidate) is None:  # else another command was quicker
                    raise
        elif experiment.lifecycle_stage == "active":
            return experiment.experiment_id
        else:
            number += 1
