"""The tracker's faults, with real commands and servers."""

import contextlib
import json
import shutil
import signal
import socket
import urllib.request

import psutil
import pytest

import commands
import toy_envs
from commands import QUICK, last_sweep, mlflow_runs
from rlsweep.errors import UsageError
from rlsweep.store.address import Address
from rlsweep.tracking.database import connect
from rlsweep.tracking.mirror import Mirror

TINY = "total_steps=64", *QUICK


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.slow
def test_commands_that_start_together_on_an_empty_folder_all_get_tracked(tmp_path):
    for process in [commands.start(tmp_path, f"seed={seed}", *TINY) for seed in range(8)]:
        assert "behind" not in commands.finish(process)
    assert [run.info.status for run in mlflow_runs(tmp_path)[1].values()] == ["FINISHED"] * 8


@pytest.mark.slow
def test_a_killed_commands_runs_are_closed_by_the_next_even_after_a_move(tmp_path):
    before, after = tmp_path / "before", tmp_path / "after"
    before.mkdir()
    process = commands.start(before, "algorithm=a2c", "total_steps=1e9")
    commands.wait_until(lambda: list(before.glob("runs/artifacts/*/artifacts/config.yaml")))
    commands.wait_for_metrics(before)
    process.kill()
    commands.finish(process, status=-signal.SIGKILL)  # its output closes when the worker has gone too
    shutil.move(before, after)
    killed = last_sweep(after).runs()[0]
    commands.run(after, *TINY)
    client, runs = mlflow_runs(after)
    run = runs["cartpole a2c seed=0"].info
    assert run.status == "KILLED"
    steps = [point.step for point in client.get_metric_history(run.run_id, "time/elapsed")]
    assert sorted(steps) == [row["step"] for row in killed.metrics()]
    assert [file.path for file in client.list_artifacts(run.run_id, "checkpoints")] == ["checkpoints/latest.pt"]
    assert not before.exists()


@pytest.mark.slow
def test_the_ui_serves_the_runs_on_loopback_and_an_absent_server_is_caught_up(tmp_path):
    host, guest, port = tmp_path / "host", tmp_path / "guest", free_port()
    uri = f"http://someone:hunter2@127.0.0.1:{port}"
    host.mkdir(), guest.mkdir()
    secret = toy_envs.overrides("Counter", token="${oc.env:TOKEN}")
    output = commands.run(guest, *secret, *TINY, MLFLOW_TRACKING_URI=uri, TOKEN="hunter2")
    assert "MLflow is behind" in output
    commands.run(host, *TINY)
    ui = commands.start(host, "ui", "--port", str(port))
    try:
        link = ui.stdout.readline().split()[-1]
        assert link == f"http://127.0.0.1:{port}/#/experiments/1/runs?workflowType=machine_learning"
        family = psutil.Process(ui.pid).children(recursive=True)
        listening = {c.laddr.ip for process in family for c in process.net_connections() if c.status == "LISTEN"}
        assert listening == {"127.0.0.1"}
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get?experiment_id=1") as reply:
            assert json.load(reply)["experiment"]["name"] == "rlsweep"
        output += commands.run(guest, "ui", MLFLOW_TRACKING_URI=uri)
        runs = mlflow_runs(host, uri)[1]
    finally:
        ui.terminate()
        commands.finish(ui)
    assert runs["toy_envs:Counter-v0 ppo seed=0"].info.status == "FINISHED"
    assert not any(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in family)
    assert "hunter2" not in output
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


@pytest.mark.slow
def test_training_goes_on_while_a_server_is_away_and_it_catches_up_on_its_return(tmp_path):
    host, guest, port = tmp_path / "host", tmp_path / "guest", free_port()
    host.mkdir(), guest.mkdir()
    commands.run(host, *TINY)
    uri, name = f"http://127.0.0.1:{port}", "cartpole a2c seed=0"

    @contextlib.contextmanager
    def server():
        ui = commands.start(host, "ui", "--port", str(port))
        try:
            ui.stdout.readline()
            yield
        finally:
            ui.terminate()
            commands.finish(ui)

    def tracked_step():
        return max(
            (int(run.data.tags.get("step", 0)) for key, run in mlflow_runs(host)[1].items() if key == name), default=0
        )

    with server():
        training = commands.start(guest, "algorithm=a2c", "total_steps=1e9", MLFLOW_TRACKING_URI=uri)
        commands.wait_until(lambda: tracked_step() > 0)
    (run,) = last_sweep(guest).runs()
    rows = len(run.metrics())
    commands.wait_until(lambda: len(run.metrics()) > rows + 1)
    with server():
        reached = run.metrics()[-1]["step"]
        commands.wait_until(lambda: tracked_step() >= reached)
        training.terminate()
        assert "behind" not in commands.finish(training, status=130)
    client, runs = mlflow_runs(host)
    steps = [point.step for point in client.get_metric_history(runs[name].info.run_id, "time/elapsed")]
    assert sorted(steps) == [row["step"] for row in run.metrics()]
    assert runs[name].info.status == "KILLED"


@pytest.mark.slow
def test_deleting_a_run_or_an_experiment_in_mlflow_stops_nothing(tmp_path):
    process = commands.start(tmp_path, "-m", "seed=0,1", "algorithm=a2c", "total_steps=1e9")
    commands.wait_until(lambda: len(list(tmp_path.glob("runs/artifacts/*/artifacts/config.yaml"))) == 2)
    client, runs = mlflow_runs(tmp_path)
    client.delete_run(runs["cartpole a2c seed=0"].info.run_id)
    process.terminate()
    assert "behind" not in commands.finish(process, status=130)
    assert {name: run.info.status for name, run in mlflow_runs(tmp_path)[1].items()} == {
        "cartpole a2c seed=1": "KILLED"
    }
    client.delete_experiment("1")
    commands.run(tmp_path, *TINY)
    assert list(mlflow_runs(tmp_path)[1]) == ["cartpole ppo seed=0"]


def test_tracking_uris(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///my.db")
    assert Address.of(tmp_path / "runs", tmp_path).uri == f"sqlite:///{tmp_path}/my.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "./mlruns")
    with pytest.raises(UsageError, match="names a folder"):
        Address.of(tmp_path, tmp_path)


@pytest.mark.slow
def test_a_run_that_ends_between_two_looks_still_has_its_last_plot_in_mlflow(tmp_path):
    commands.run(tmp_path, *TINY, "episode_plot.every=32")
    sweep, address = last_sweep(tmp_path), Address(tmp_path / "elsewhere", None)
    address.runs_dir.mkdir()
    sweep.runs()[0].plot_path.unlink()
    Mirror(connect(address), address, sweep).update()
    (copy,) = address.runs_dir.glob("artifacts/*/artifacts/episodes.png")
    assert copy.read_bytes() == sweep.runs()[0].plot_path.read_bytes()
