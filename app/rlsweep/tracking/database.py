"""Opening an MLflow store, and looking after the local one."""

import sqlite3
from contextlib import closing

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.db.utils import _initialize_tables, create_sqlalchemy_engine

from rlsweep.store.files import replacing
from rlsweep.tracking.address import Address, sqlite_uri

_ARTIFACT_COLUMNS = {"experiments": "artifact_location", "runs": "artifact_uri", "logged_models": "artifact_location"}


def connect(address: Address) -> MlflowClient:
    if address.server is None:
        address.runs_dir.mkdir(parents=True, exist_ok=True)
        # MLflow's own set-up is safe neither against a second process nor against being killed halfway.
        with FileLock(address.runs_dir / ".mlflow.lock"):
            if not address.database.exists():
                _create(address)
            _follow_move(address)
    return MlflowClient(address.uri)


def _create(address: Address) -> None:
    with replacing(address.database) as draft:
        engine = create_sqlalchemy_engine(sqlite_uri(draft))
        with engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA synchronous=OFF")  # a draft that is cut short is thrown away
        _initialize_tables(engine)
        engine.dispose()
        with closing(sqlite3.connect(draft)) as database:
            database.execute("PRAGMA journal_mode=WAL")  # so that the UI's reads never block a write


def _follow_move(address: Address) -> None:
    """MLflow keeps absolute paths to artifacts, which go stale when the folder is moved or copied."""
    here = _artifact_root(address)
    with closing(sqlite3.connect(address.database, timeout=60)) as database, database:
        roots = database.execute("SELECT DISTINCT artifact_location FROM experiments").fetchall()
        for (root,) in roots:
            if root != here and root.startswith("file://") and root.endswith("/artifacts"):
                for table, column in _ARTIFACT_COLUMNS.items():
                    database.execute(
                        f"UPDATE {table} SET {column} = :here || substr({column}, length(:root) + 1) "
                        f"WHERE substr({column} || '/', 1, length(:root) + 1) = :root || '/'",
                        {"here": here, "root": root},
                    )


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
