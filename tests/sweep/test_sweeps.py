"""Whole sweeps through the installed command."""

import json
import os
import signal

import psutil
import pytest
import torch

import commands
import toy_envs
from commands import QUICK, last_sweep, mlflow_runs, results, summary
from jobs import assert_identical
from rlsweep.store import checkpoints

SMALL = "-m", "seed=0,1,2", "algorithm.learning_rate=1e-3,3e-3", "algorithm=a2c", "total_steps=320", *QUICK


def agent(run, name="latest"):
    return checkpoints.load(run.checkpoint_path(name))


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Two algorithms and two seeds, at a sound learning rate and at one that diverges."""
    folder = tmp_path_factory.mktemp("odd name? 100%20")
    swept = "algorithm=a2c,ppo", "algorithm.learning_rate=1e-3,1e38", "seed=0,1"
    return folder, commands.run(folder, *swept, "-m", "environment=acrobot", "total_steps=2e3", *QUICK, status=1)


def test_the_report_has_the_survivors_and_names_each_failure(mixed):
    folder, output = mixed
    sweep = last_sweep(folder)
    assert sorted(summary(sweep)[["configuration", "seeds", "failed"]].to_numpy().tolist()) == [
        ["a2c learning_rate=0.001", 2, 0],
        ["a2c learning_rate=1e+38", 0, 2],
        ["ppo learning_rate=0.001", 2, 0],
        ["ppo learning_rate=1e+38", 0, 2],
    ]
    assert output.count("training diverged") == 4
    assert f"Plot: {sweep.report_path / 'rewards.png'}" in output
    assert "\x1b" not in output
    assert {run.record().tags["group_size"] for run in sweep.runs()} == {"4"}


def test_mlflow_has_what_the_folders_have(mixed):
    folder, _ = mixed
    client, runs = mlflow_runs(folder)
    assert len(runs) == 8
    for run in last_sweep(folder).runs():
        record = run.record()
        tracked = runs[record.name]
        assert tracked.info.status == record.status.upper()
        assert tracked.data.params["seed"] == str(record.seed)
        assert float(tracked.data.params["algorithm.learning_rate"]) == float(record.swept["algorithm.learning_rate"])
        assert {"algorithm", "environment", "sweep", "command", "version.code"} <= tracked.data.tags.keys()
        if record.status == "finished":
            for key in "eval/return", "train/episode_return", "train/episode_length", "time/steps_per_second":
                history = [(point.step, point.value) for point in client.get_metric_history(tracked.info.run_id, key)]
                assert sorted(history) == [(row["step"], row[key]) for row in run.metrics() if key in row] != []
            for name in "latest", "best":
                copy = folder / "runs/artifacts" / tracked.info.run_id / f"artifacts/checkpoints/{name}.pt"
                assert copy.read_bytes() == run.checkpoint_path(name).read_bytes()
    (report,) = mlflow_runs(folder, kind="report")[1].values()
    names = {"rewards.png", "rewards.pdf", "summary.csv", "summary.md", "curves.csv", "index.html"}
    assert names <= {file.path for file in client.list_artifacts(report.info.run_id)}


def test_checkpoints_hold_the_whole_agent_at_the_last_and_the_best_evaluation(mixed):
    run = last_sweep(mixed[0]).runs()[0]
    scores = {row["step"]: row["eval/return"] for row in run.metrics() if "eval/return" in row}
    assert agent(run)["step"] == max(scores) == 2000
    assert agent(run, "best")["eval_return"] == scores[agent(run, "best")["step"]] == max(scores.values())
    assert agent(run)["state"]["normaliser.moments"][:, 0].tolist() == [2000] * 6
    assert agent(run)["config"] == run.config()


@pytest.fixture(scope="module")
def batched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batched")
    commands.run(folder, *SMALL)
    return folder, last_sweep(folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    "how",
    [
        "hardware.cores=1",
        "name=again",
        "hydra/launcher=basic",
        "hydra/launcher=joblib",
    ],
)
def test_results_do_not_depend_on_the_day_the_cores_or_the_launcher(batched, how):
    folder, first = batched
    commands.run(folder, *SMALL, how, "hydra.job.chdir=true")
    second = last_sweep(folder)
    assert second != first
    assert summary(second).drop(columns="seconds").equals(summary(first).drop(columns="seconds"))
    assert second.record().tracked
    for one, other in zip(first.runs(), second.runs(), strict=True):
        assert results(one) == results(other)
        assert_identical(agent(one)["state"], agent(other)["state"])


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "cause"), [("raise", "the motor burned out"), ("kill", "killed by SIGKILL")])
def test_a_job_that_breaks_fails_alone_even_inside_a_group(fault, cause, tmp_path):
    faulty = toy_envs.overrides("Faulty", fault=fault, one_in=8)
    output = commands.run(
        tmp_path, "-m", *faulty, "seed=range(4)", "total_steps=64", "hardware.cores=1", *QUICK, status=1
    )
    records = [run.record() for run in last_sweep(tmp_path).runs()]
    assert {record.status for record in records} == {"finished", "failed"}
    assert all(cause in record.error for record in records if record.status == "failed")
    assert cause in output
    assert (last_sweep(tmp_path).report_path / "rewards.png").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("send", "number", "launcher"),
    [
        (os.killpg, signal.SIGINT, "batched"),
        (os.kill, signal.SIGTERM, "batched"),
        (os.killpg, signal.SIGINT, "joblib"),
    ],
)
def test_an_interrupted_sweep_saves_reports_and_leaves_nothing_running(send, number, launcher, tmp_path):
    arguments = [f"hydra/launcher={launcher}", *["hydra.launcher.n_jobs=2"] * (launcher == "joblib")]
    process = commands.start(tmp_path, "-m", "algorithm=a2c", "seed=0,1", "total_steps=1e9", *arguments)
    commands.wait_for_metrics(tmp_path, 2)
    family = psutil.Process(process.pid).children(recursive=True)
    send(process.pid, number)
    assert "2 unfinished" in commands.finish(process, status=130)
    for run in last_sweep(tmp_path).runs():
        assert run.resume_step == agent(run)["step"] >= run.metrics()[-1]["step"]
    assert {run.info.status for run in mlflow_runs(tmp_path)[1].values()} == {"KILLED"}
    assert len((last_sweep(tmp_path).report_path / "curves.csv").read_text().splitlines()) > 1
    commands.wait_until_gone(family)


@pytest.mark.slow
def test_runs_of_a_killed_worker_carry_on_from_their_checkpoints_to_the_same_end(tmp_path):
    arguments = "-m", "algorithm=a2c", "seed=0,1", "total_steps=1e5", "hardware.cores=1", "checkpoint_seconds=0.05"
    process = commands.start(tmp_path, *arguments)
    commands.wait_until(lambda: len({path.parent for path in tmp_path.glob("runs/*/*/checkpoints/resume-*.pt")}) == 2)
    (worker,) = [grandchild for child in psutil.Process(process.pid).children() for grandchild in child.children()]
    worker.kill()
    assert "trying its runs one by one" in commands.finish(process)
    retried = last_sweep(tmp_path)
    commands.run(tmp_path, *arguments)
    for one, other in zip(retried.runs(), last_sweep(tmp_path).runs(), strict=True):
        assert "continuing from step" in one.log_path.read_text()
        assert results(one) == results(other)
        assert one.episodes_path.read_text() == other.episodes_path.read_text()
        assert all(map(torch.equal, agent(one)["state"].values(), agent(other)["state"].values(), strict=True))


@pytest.mark.slow
def test_an_interrupt_in_the_final_evaluation_keeps_the_agent(tmp_path):
    endless = *toy_envs.overrides("Counter", lengths="[0]"), "evaluation.max_episode_steps=1e9"
    process = commands.start(tmp_path, *endless, *QUICK, "total_steps=32", "evaluation.times=1")
    commands.wait_until(lambda: list(tmp_path.glob("runs/*/*/checkpoints/latest.pt")))
    process.terminate()
    assert "1 unfinished" in commands.finish(process, status=130)
    (run,) = last_sweep(tmp_path).runs()
    assert agent(run)["step"] == run.resume_step == 32


@pytest.mark.slow
def test_users_own_files_are_swept_and_the_command_line_beats_them(tmp_path):
    files = {
        f"environment/{name}": f"defaults: [gymnasium, _self_]\nid: toy_envs:Counter-v0\nkwargs: {{lengths: [{n}]}}"
        for name, n in (("short", 2), ("long", 9))
    }
    params = {"environment": "short,long", "algorithm.gamma": "0.5,0.6"}
    files["experiment/mine"] = f"# @package _global_\nhydra: {{sweeper: {{params: {params}}}}}"
    files["experiment/headless"] = "seed: 3"
    for name, text in files.items():
        (tmp_path / "conf" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"conf/{name}.yaml").write_text(text)
    assert "Add -m" in commands.run(tmp_path, "-cd", "conf", "experiment=mine", status=2)
    assert "# @package _global_" in commands.run(tmp_path, "-cd", "conf", "experiment=headless", status=2)
    overrides = "++algorithm.gamma=0.7", "+environment.kwargs.truncates=true", "total_steps=32"
    commands.run(tmp_path, "-m", "-cd", "conf", "experiment=mine", *overrides, *QUICK)
    table = summary(last_sweep(tmp_path))[["configuration", "eval_return"]].to_numpy().tolist()
    assert table == [["ppo environment=long", 9], ["ppo environment=short", 2]]
    assert {run.config()["algorithm"]["gamma"] for run in last_sweep(tmp_path).runs()} == {0.7}


@pytest.mark.slow
def test_a_longer_run_is_also_evaluated_where_the_shortest_ends_and_mlflow_keeps_environments_apart(tmp_path):
    for name, steps in ("short", 48), ("long", 640):
        (tmp_path / "conf/experiment").mkdir(parents=True, exist_ok=True)
        (tmp_path / f"conf/experiment/{name}.yaml").write_text(f"# @package _global_\ntotal_steps: {steps}")
    swept = "experiment=short,long", "environment=cartpole,acrobot", "seed=0,1"
    output = commands.run(tmp_path, "-m", "-cd", "conf", "algorithm=a2c", *swept, *QUICK)
    table = summary(last_sweep(tmp_path))
    assert table["compared_at"].tolist() == [48] * 4 and table["compared_score"].nunique() == 2  # the same runs so far
    client, runs = mlflow_runs(tmp_path)
    assert len({run.data.tags["configuration"] for run in runs.values()}) == 4 and len(client.search_runs(["1"])) == 8
    view = client.get_experiment("1").tags[
        f"mlflow.sharedViewState.{output.partition('viewStateShareKey=')[2].split()[0]}"
    ]
    assert len(client.search_runs(["1"], json.loads(view)["searchFilter"])) == 8
    page = (last_sweep(tmp_path).report_path / "index.html").read_text()
    assert all(f"runs/{run.info.run_id}?" in page for run in runs.values())
