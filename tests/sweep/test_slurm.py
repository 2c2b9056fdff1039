"""hardware=slurm, on submitit's local executor and on a real one-node Slurm."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import commands
from commands import last_sweep, mlflow_runs, results

SWEEP = "-m", "algorithm=a2c", "seed=range(4)", "log_every=2000"
in_slurm = pytest.mark.skipif("SLURM_CONF" not in os.environ, reason="runs inside tests/one_node_slurm.sh")


def kill_and_pick_up(folder, *arguments, meanwhile=lambda: None):
    process = commands.start(folder, *arguments)
    commands.wait_for_metrics(folder, 4)
    process.kill()
    process.wait()
    meanwhile()
    output = commands.run(folder, *arguments)
    assert "Picking up" in output and "Submitted" not in output
    assert [run.info.status for run in mlflow_runs(folder)[1].values()] == ["FINISHED"] * 4
    assert commands.summary(last_sweep(folder))["seeds"].tolist() == [4]
    return last_sweep(folder)


def assert_same_as_here(sweep, folder, steps):
    commands.run(folder, *SWEEP, steps)
    assert [results(run) for run in sweep.runs()] == [results(run) for run in last_sweep(folder).runs()]


@pytest.mark.slow
def test_tasks_outlive_their_command_which_picks_them_up(tmp_path):
    hardware = "hardware=slurm", "hardware.executor=local", "hardware.tasks=2"
    sweep = kill_and_pick_up(tmp_path, *SWEEP, *hardware, "total_steps=4e4")
    assert len(list(sweep.path.glob("slurm/*_submitted.pkl"))) == 2
    assert_same_as_here(sweep, tmp_path, "total_steps=4e4")


@pytest.mark.system
def test_on_a_real_slurm():
    inner = [sys.executable, "-m", "pytest", "-m", "system", "-k", "inside", __file__]
    done = subprocess.run([Path(__file__).parents[1] / "one_node_slurm.sh", *inner], capture_output=True, text=True)
    assert "3 passed" in done.stdout, done.stdout + done.stderr


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()


@pytest.mark.system
@in_slurm
def test_inside_a_requeued_and_a_warned_task_save_and_continue(tmp_path):
    def disturb():
        first, second = slurm("squeue", "--noheader", "--array", "--format=%i")
        slurm("scontrol", "requeue", first)  # as pre-emption does
        slurm("scancel", f"--signal={int(signal.SIGUSR2)}", second)

    hardware = "hardware=slurm", "hardware.tasks=2"
    sweep = kill_and_pick_up(tmp_path, *SWEEP, *hardware, "total_steps=6e5", meanwhile=disturb)
    assert all("continuing from step" in run.log_path.read_text() for run in sweep.runs())
    assert len(list(sweep.path.glob("slurm/*_submitted.pkl"))) == 2
    assert_same_as_here(sweep, tmp_path, "total_steps=6e5")


@pytest.mark.system
@in_slurm
def test_inside_a_task_continues_past_its_time_limit_and_a_cancelled_one_is_named(tmp_path):
    process = commands.start(tmp_path, "algorithm=a2c", "total_steps=1e9", "hardware=slurm", "hardware.minutes=1")
    commands.wait_for_metrics(tmp_path)
    (run,) = last_sweep(tmp_path).runs()
    commands.wait_until(lambda: "continuing from step" in run.log_path.read_text(), 300)
    slurm("scancel", "--me")
    assert "its Slurm task was cancelled" in commands.finish(process, status=1)


@pytest.mark.system
@in_slurm
def test_inside_a_wrong_partition_is_refused(tmp_path):
    assert "nvalid partition" in commands.run(tmp_path, "hardware=slurm", "hardware.partition=nowhere", status=2)
