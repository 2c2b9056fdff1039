"""Stopping a sweep, and carrying on."""

import os
import random
import shutil
import signal
import subprocess
import time

import psutil
import pytest

import commands
import toy_envs
from commands import QUICK, last_sweep, mlflow_runs, results
from jobs import assert_identical
from rlsweep.store import checkpoints
from rlsweep.store.sweep import sweeps_in

MAZE = """
import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv
import walls
gymnasium.register("Maze-v0", CartPoleEnv, max_episode_steps=walls.LIMIT)
"""


def progress(folder):
    return sum(path.stat().st_size for path in folder.glob("runs/*/*/metrics.jsonl"))


def interrupt(folder, *arguments, number=signal.SIGTERM, **variables):
    before, process = progress(folder), commands.start(folder, *arguments, **variables)
    commands.wait_until(lambda: progress(folder) > before)
    process.send_signal(number)
    return commands.finish(process, status=130)


def assert_same_runs(first, second):
    for one, other in zip(first.runs(), second.runs(), strict=True):
        assert results(one) == results(other)
        assert one.episodes_path.read_text() == other.episodes_path.read_text()
        for name in "latest", "best":
            assert_identical(*(checkpoints.load(run.checkpoint_path(name))["state"] for run in (one, other)))


@pytest.mark.slow
@pytest.mark.parametrize("kills", [6, pytest.param(24, marks=pytest.mark.system)])
def test_a_sweep_killed_at_random_moments_ends_with_the_uninterrupted_results(kills, tmp_path):
    chance = random.Random(0)
    arguments = "-m", "algorithm=dqn,ppo", "seed=0,1", f"total_steps={8000 * kills}", "checkpoint_seconds=0.1"
    arguments += "evaluation.times=20", "log_every=500"
    for kill in range(kills):
        before, process = progress(tmp_path), commands.start(tmp_path, *arguments)
        if kill % 6 != 3:  # which comes during start-up
            commands.wait_until(lambda: progress(tmp_path) > before)  # noqa: B023
        time.sleep(chance.uniform(0, 0.3 if kill % 6 != 3 else 2))
        send, number = [(os.killpg, signal.SIGKILL), (os.kill, signal.SIGKILL), (os.killpg, signal.SIGINT)][kill % 3]
        send(process.pid, number)
        assert process.wait() != 0, "it had finished"
    assert "Continuing" in commands.run(tmp_path, *arguments)
    (killed,) = sweeps_in(tmp_path / "runs")
    client, tracked = mlflow_runs(tmp_path)
    assert len(client.search_runs(["1"])) == 4
    for run in killed.runs():
        info = tracked[run.record().name].info
        history = [(point.step, point.value) for point in client.get_metric_history(info.run_id, "train/gradient_norm")]
        assert sorted(history) == [
            (row["step"], row["train/gradient_norm"]) for row in run.metrics() if "train/gradient_norm" in row
        ]
        assert info.status == "FINISHED"
        files = {path.name for path in run.path.glob("checkpoints/*")}
        replay = {name for name in files if name.startswith("replay-")}
        assert bool(replay) == ("dqn" in run.path.name)
        assert files - replay == {"best.pt", "latest.pt", f"resume-{run.resume_step}.pt"}
    assert "Continuing" not in commands.run(tmp_path, *arguments)
    assert last_sweep(tmp_path) != killed
    assert_same_runs(killed, last_sweep(tmp_path))


@pytest.mark.slow
def test_changed_code_or_config_starts_a_new_sweep_and_says_why(tmp_path):
    (tmp_path / "maze.py").write_text(MAZE)
    (tmp_path / "walls.py").write_text("LIMIT = 20")
    arguments = "environment=gymnasium", "environment.id=maze:Maze-v0", "total_steps=1e9", "log_every=100", *QUICK
    arguments += ("algorithm.gamma=${oc.env:GAMMA}",)
    interrupt(tmp_path, *arguments, GAMMA="0.9")
    assert "Continuing" in interrupt(tmp_path, *arguments, "hardware.cores=1", number=signal.SIGINT, GAMMA="0.9")
    assert "its episodes restart" in last_sweep(tmp_path).runs()[0].log_path.read_text()
    (tmp_path / "walls.py").write_text("LIMIT = 300")
    assert "because the code of walls changed" in interrupt(tmp_path, *arguments, GAMMA="0.9")
    assert "because the config changed" in interrupt(tmp_path, *arguments, GAMMA="0.8")
    assert len(sweeps_in(tmp_path / "runs")) == 3


@pytest.mark.slow
def test_two_identical_commands_at_once_keep_apart(tmp_path):
    arguments = "algorithm=a2c", "total_steps=1e9"
    first = commands.start(tmp_path, *arguments)
    commands.wait_for_metrics(tmp_path)
    assert "Another command is training" in commands.run(tmp_path, "resume", last_sweep(tmp_path).path, status=2)
    second = commands.start(tmp_path, *arguments)
    commands.wait_for_metrics(tmp_path, 2)
    first.terminate(), second.terminate()
    commands.finish(first, status=130)
    assert "leaves it alone" in commands.finish(second, status=130)


@pytest.mark.slow
def test_resume_extends_a_moved_sweep_in_the_same_mlflow_runs(tmp_path):
    arguments = (
        "algorithm=dqn",
        "algorithm.learning_rate_decay=constant",
        "algorithm.exploration_fraction=0",
        "keep_replay=true",
    )
    (before := tmp_path / "before").mkdir()
    commands.run(before, *arguments, "total_steps=2048")
    shutil.move(before, folder := tmp_path / "after")
    sweep = last_sweep(folder)
    assert "algorithm cannot change" in commands.run(tmp_path, "resume", sweep.path, "algorithm.gamma=1", status=2)
    assert "can only be extended" in commands.run(tmp_path, "resume", sweep.path, "total_steps=2e3", status=2)
    commands.run(tmp_path, "resume", sweep.path, "total_steps=4096", "hardware.cores=1")
    (tracked,) = mlflow_runs(folder)[1].values()
    assert (tracked.info.status, tracked.data.tags["extended_to"], tracked.data.tags["step"]) == (
        "FINISHED",
        "4096",
        "4096",
    )
    commands.run(folder, *arguments, "total_steps=4096")
    extended, whole = (
        checkpoints.load(each.runs()[0].checkpoint_path("latest")) for each in sweeps_in(folder / "runs")
    )
    assert_identical(extended["state"], whole["state"])


@pytest.mark.slow
def test_a_total_that_was_too_large_can_be_lowered(tmp_path):
    interrupt(tmp_path, "algorithm=a2c", "total_steps=1e9", "log_every=400")
    (run,) = last_sweep(tmp_path).runs()
    total = run.resume_step + 400
    commands.run(tmp_path, "resume", run.path, f"total_steps={total}")
    assert commands.summary(last_sweep(tmp_path))["steps"].tolist() == [total]


@pytest.mark.slow
def test_a_failed_run_continues_from_the_last_whole_checkpoint_and_its_token_is_never_stored(tmp_path):
    wire = tmp_path / "wire"
    arguments = *toy_envs.overrides("Tripwire", path=wire, token="${oc.env:TOKEN}"), "total_steps=8000", *QUICK
    arguments += "checkpoint_seconds=0.02", "algorithm=a2c"
    process = commands.start(tmp_path, *arguments, TOKEN="hunter2")
    commands.wait_until(lambda: len(list(tmp_path.glob("runs/*/*/checkpoints/resume-*.pt"))) > 1)
    wire.touch()
    output = commands.finish(process, status=1)
    assert "the token ${oc.env:TOKEN} was refused" in output
    (run,) = last_sweep(tmp_path).runs()
    latest, previous = run.resume_steps()
    os.truncate(run.resume_path(latest), run.resume_path(latest).stat().st_size // 2)
    wire.unlink()
    output += commands.run(tmp_path, *arguments, TOKEN="hunter2")
    assert f"continuing from step {previous}" in run.log_path.read_text()
    (tracked,) = mlflow_runs(tmp_path)[1].values()
    assert tracked.info.status == "FINISHED" and "error" not in tracked.data.tags
    assert "hunter2" not in output
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


@pytest.mark.slow
def test_a_stop_does_not_wait_for_a_long_step(tmp_path):
    process = commands.start(tmp_path, *toy_envs.overrides("EndlessStep"), *QUICK, "hardware.cores=1")
    commands.wait_until(lambda: any("training in" in path.read_text() for path in tmp_path.glob("runs/*/*/train.log")))
    worker = max(psutil.Process(process.pid).children(recursive=True), key=lambda member: len(member.parents()))
    worker.terminate()  # the worker alone, so that no grace period can end it
    assert "exited early" in commands.finish(process, status=1)


@pytest.mark.slow
def test_a_stop_that_arrives_in_a_finaliser_is_not_lost(tmp_path):
    overrides = toy_envs.overrides("EndlessStep", stopped_in_finaliser=True)
    assert "exited early" in commands.run(tmp_path, *overrides, *QUICK, status=1)


@pytest.mark.slow
@pytest.mark.skipif(
    subprocess.run("unshare -Urm true", shell=True, capture_output=True).returncode, reason="needs namespaces"
)
def test_a_full_disk_is_named_and_the_sweep_continues_once_there_is_room(tmp_path):
    (tmp_path / "runs").mkdir()
    command = f"{commands.RLSWEEP} algorithm=dqn total_steps=3e4 checkpoint_seconds=0.1"
    script = f"""
        mount -t tmpfs -o size=30m tmpfs runs
        {command} & until ls runs/*/*/checkpoints/resume-*.pt >/dev/null 2>&1; do sleep 0.02; done
        while kill -0 $! 2>/dev/null; do cat /dev/zero >>runs/filler 2>/dev/null; sleep 0.01; done
        wait $! || echo "first failed"; rm runs/filler
        {command} && {command} && cmp runs/*/*/episodes.csv && echo "same results"
    """
    done = subprocess.run(
        ["unshare", "-Urm", "bash", "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=170
    )
    output = done.stdout + done.stderr
    assert all(text in output for text in ("No space left on device", "first failed", "Continuing", "same results")), (
        output
    )
    assert "Traceback" not in output
