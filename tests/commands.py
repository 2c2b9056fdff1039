"""Runs the installed command, and reads what it left."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil

from rlsweep.store.address import Address
from rlsweep.store.sweep import sweeps_in

RLSWEEP = shutil.which("rlsweep", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
QUICK = "evaluation.times=2", "evaluation.episodes=2", "algorithm.rollout_steps=8", "algorithm.num_envs=2"


def start(folder, *arguments, **variables):
    paths = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": paths, **variables}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([RLSWEEP, *arguments], cwd=folder, env=environment, start_new_session=True, **pipes)


def finish(process, status=0):
    """Returns all that it printed."""
    try:
        output = "".join(process.communicate(timeout=180))
    finally:
        process.kill()
    assert process.returncode == status, output
    assert "Traceback" not in output and "nanobind: leaked" not in output
    return output


def run(folder, *arguments, status=0, **variables):
    return finish(start(folder, *arguments, **variables), status)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def wait_until_gone(processes):
    wait_until(lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in processes), 15)


def wait_for_metrics(folder, runs=1):
    wait_until(lambda: sum(path.stat().st_size > 0 for path in folder.glob("runs/*/*/metrics.jsonl")) >= runs)


def last_sweep(folder):
    return sweeps_in(folder / "runs")[-1]


def summary(sweep):
    return pd.read_csv(sweep.report_path / "summary.csv")


def results(run):
    """A run's metrics without the clock."""
    return [{key: value for key, value in row.items() if not key.startswith("time")} for row in run.metrics()]


def mlflow_runs(folder, uri=None, kind="job"):
    """The client, and the runs by the names in their folders."""
    from mlflow import MlflowClient

    client = MlflowClient(uri or Address(folder / "runs", None).uri)
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    runs = client.search_runs(experiments, f"tags.kind = '{kind}'")
    if kind != "job":
        return client, {run.data.tags["sweep"]: run for run in runs}
    names = (run.data.tags["configuration"].partition(" #")[0] for run in runs)
    names = (
        name if name.startswith(run.data.tags["environment"]) else f"{run.data.tags['environment']} {name}"
        for name, run in zip(names, runs, strict=True)
    )
    return client, {f"{name} seed={run.data.params.get('seed')}": run for name, run in zip(names, runs, strict=True)}


def family(process):
    return [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]


def no_server():
    return contextlib.nullcontext({})


@contextlib.contextmanager
def server(folder):
    """Serves a new store in the folder. Yields the variables that point a command at it."""
    run(folder, "environment=acrobot", "total_steps=16", *QUICK)
    ui = start(folder, "ui")
    try:
        yield {"MLFLOW_TRACKING_URI": re.search(r"http://[\d.:]+", ui.stdout.readline())[0]}
    finally:
        ui.terminate()
        finish(ui)
