"""Stores that refuse, hang, are old, are shared or are on a network."""

import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from alembic import command
from mlflow.store.db.utils import _get_alembic_config, _get_latest_schema_revision
from mlflow.store.tracking.dbmodels.initial_models import Base
from mlflow.utils.validation import _validate_metric_name

import commands
import toy_envs
from commands import QUICK, last_sweep, mlflow_runs
from rlsweep.errors import UsageError
from rlsweep.store.address import Address, sqlite_uri
from rlsweep.store.run import RunRecord
from rlsweep.store.sweep import SweepFolder, SweepRecord
from rlsweep.tracking import database
from rlsweep.tracking.keys import key_for
from rlsweep.tracking.mirror import catch_up

TINY = "total_steps=64", *QUICK


def ask(path, query):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(query).fetchone()[0]


def test_any_two_names_stay_two_that_mlflow_accepts():
    names = "a+b", "a=b", "a_b", "/a", "a/", "a//b", "../a", "a/./b", "..a", ".", "é", "x" * 300, "x" * 301
    assert len(set(map(key_for, names))) == len(names)
    for name in names:
        _validate_metric_name(key_for(name))
    assert key_for("eval/info/cost per day") == "eval/info/cost per day"


@pytest.mark.slow
def test_a_run_that_mlflow_refuses_holds_up_no_other(tmp_path):
    for name, experiments in ("first", ["x" * 600, "fine"]), ("later", ["fine"]):
        (tmp_path / name).mkdir()
        runs = [
            (RunRecord(name, "ppo", seed, {}, status="failed"), {"name": each, "episode_plot": {"every": None}})
            for seed, each in enumerate(experiments)
        ]
        SweepFolder(tmp_path / name).create(SweepRecord(name, "rlsweep", {}, "local"), runs)
    client = database.connect(address := Address(tmp_path, None))
    catch_up(client, address)
    found = client.search_runs([client.get_experiment_by_name("fine").experiment_id])
    assert sorted(run.data.tags["sweep"] for run in found) == ["first", "later"]


@pytest.mark.slow
def test_config_keys_that_clean_up_alike_are_both_tracked(tmp_path):
    assert "behind" not in commands.run(
        tmp_path, *toy_envs.overrides("Echo"), "+environment.kwargs={a+b:1,a*b:2}", *TINY
    )
    (run,) = mlflow_runs(tmp_path)[1].values()
    assert sorted(value for key, value in run.data.params.items() if "environment.kwargs" in key) == ["1", "2"]


@pytest.mark.slow
def test_a_server_that_never_answers_is_asked_once_or_twice_and_left(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        output = commands.run(tmp_path, *TINY, MLFLOW_TRACKING_URI=f"http://127.0.0.1:{silent.getsockname()[1]}")
    assert "did not answer within 3 s" in output or "did not answer within 6 s" in output
    assert not last_sweep(tmp_path).record().tracked


@pytest.mark.slow
def test_an_older_store_is_copied_before_its_upgrade_and_a_shared_one_is_left_alone(tmp_path, capsys):
    with database.engine_for(uri := sqlite_uri(path := tmp_path / "mlflow.db")) as engine:
        Base.metadata.create_all(engine)
    command.upgrade(_get_alembic_config(uri), old := "bd07f7e963c5")
    version = "SELECT version_num FROM alembic_version"
    with pytest.raises(UsageError, match="mlflow db upgrade"):
        database.connect(Address(tmp_path / "other", uri))
    assert ask(path, version) == old
    database.connect(Address(tmp_path, None)).create_experiment("new")
    assert (ask(path, version), ask(tmp_path / f"mlflow-{old}.db", version)) == (_get_latest_schema_revision(), old)
    assert f"mlflow-{old}.db" in capsys.readouterr().err


@pytest.mark.slow
def test_a_second_runs_dir_that_uses_the_database_keeps_its_artifacts(tmp_path):
    commands.run(tmp_path, *TINY)
    commands.run(
        tmp_path, *TINY, "runs_dir=other", "name=other", "seed=1", MLFLOW_TRACKING_URI="sqlite:///runs/mlflow.db"
    )
    commands.run(tmp_path, *TINY, "seed=2")
    client, runs = mlflow_runs(tmp_path)
    assert [len(client.list_artifacts(run.info.run_id, "checkpoints")) for run in runs.values()] == [2, 2, 2]


@pytest.mark.slow
def test_a_store_on_a_network_file_system_has_no_write_ahead_log(tmp_path, monkeypatch):
    for local, mode in (True, "wal"), (False, "delete"):
        monkeypatch.setattr(database, "_is_local", lambda _, local=local: local)
        monkeypatch.setattr(database, "_open", lambda _: None)  # a client would keep the file open
        database.connect(Address(tmp_path, None))
        assert ask(tmp_path / "mlflow.db", "PRAGMA journal_mode") == mode


@pytest.mark.slow
def test_loading_an_agent_leaves_the_callers_variables_alone(tmp_path):
    commands.run(tmp_path, *TINY)
    (tracked,) = mlflow_runs(tmp_path)[1].values()
    script = "import os, sys, rlsweep\nfor run in sys.argv[1:]:"
    script += " rlsweep.load(run); print([n for n in os.environ if 'MLFLOW' in n])"
    clean = {name: value for name, value in os.environ.items() if "MLFLOW" not in name}
    arguments = [sys.executable, "-c", script, last_sweep(tmp_path).path, tracked.info.run_id]
    assert subprocess.check_output(arguments, cwd=tmp_path, env=clean, text=True) == "[]\n[]\n"
