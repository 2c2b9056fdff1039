"""Whatever happens to a sweep's files or its command, nothing that was stored is lost."""

import os
import shutil
import signal

import pytest

import commands
import toy_envs
from commands import QUICK, last_sweep, mlflow_runs, results, summary
from jobs import assert_identical
from rlsweep.store import checkpoints
from rlsweep.store.sweep import sweeps_in

pytestmark = pytest.mark.slow

DQN = "-m", "algorithm=dqn", "seed=0,1", "hardware.cores=1", "evaluation.episodes=2", "log_every=100"
DQN += "algorithm.learning_rate_decay=constant", "algorithm.exploration_fraction=0", "hardware.precision=fp32"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    commands.run(folder := tmp_path_factory.mktemp("trained"), *DQN, "total_steps=1600")
    return folder


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy")


def contents(run):
    return {path: path.read_bytes() for path in run.path.rglob("*") if path.is_file()}


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 200] = bytes(range(200))
    path.write_bytes(content)


@pytest.mark.parametrize("harm", [os.remove, flip_a_byte])
def test_a_finished_run_without_its_checkpoint_is_not_extended_and_loses_nothing(harm, copy):
    harmed, other = last_sweep(copy).runs()
    harm(harmed.resume_path(1600))
    before = contents(harmed)
    assert "missing or damaged" in commands.run(copy, "resume", harmed.path, "total_steps=2000", status=2)
    assert harmed.path.name in commands.run(copy, "resume", harmed.path.parent, "total_steps=2000", status=1)
    assert contents(harmed) == before and other.metrics()[-1]["step"] == 2000


def test_a_stopped_run_without_its_checkpoint_starts_again_beside_what_it_had(copy):
    run = last_sweep(copy).runs()[0]
    run.update(status="interrupted"), run.resume_path(1600).unlink()
    metrics, agent = run.metrics_path.read_bytes(), run.checkpoint_path("best").read_bytes()
    assert "starts again" in commands.run(copy, "resume", run.path)
    assert [(run.path / "superseded/1" / name).read_bytes() for name in ("metrics.jsonl", "best.pt")] == [
        metrics,
        agent,
    ]


HARMS = {
    "run.json": lambda text: text[: len(text) // 2],
    "config.yaml": lambda text: text[: text.index("network:")],
    "metrics.jsonl": lambda text: text.replace('"step": 504', '"ste\0'),
}


@pytest.mark.parametrize("name", HARMS)
def test_a_damaged_run_fails_alone_by_name(name, copy):
    harmed, other = (sweep := last_sweep(copy)).runs()
    (harmed.path / name).write_text(HARMS[name]((harmed.path / name).read_text()))
    before = contents(harmed)
    sweep.update(tracked=False)
    assert f"{harmed.path.name}/{name} is damaged" in commands.run(copy, "report", sweep.path)
    assert summary(sweep)["seeds"].tolist() == [1]
    assert "behind" not in commands.run(copy, "algorithm=a2c", "total_steps=64", *QUICK)
    assert "cartpole a2c seed=0" in mlflow_runs(copy)[1]
    assert harmed.path.name in commands.run(copy, "resume", sweep.path, "total_steps=2000", status=1)
    assert other.metrics()[-1]["step"] == 2000 and contents(harmed) == before


def test_a_small_replay_is_kept_and_a_lost_one_affects_its_own_run_alone(copy):
    lost, intact = (sweep := last_sweep(copy)).runs()
    flip_a_byte(next(lost.path.glob("checkpoints/replay-*")))
    assert "seed=0: its replay is gone" in commands.run(copy, "resume", sweep.path, "total_steps=3200")
    learning = [row["step"] for row in lost.metrics() if row["step"] > 1600 and "train/loss" in row]
    assert 2600 <= learning[0] < 2800
    commands.run(copy, *DQN, "total_steps=3200")
    straight = last_sweep(copy).runs()[1]
    assert_identical(*(checkpoints.load(run.checkpoint_path("latest"))["state"] for run in (intact, straight)))


def test_extending_without_a_replay_must_be_asked_for(tmp_path):
    commands.run(tmp_path, *DQN, "total_steps=1200", "keep_replay=false")
    arguments = "resume", last_sweep(tmp_path).path, "total_steps=1400"
    assert "--empty-replay" in commands.run(tmp_path, *arguments, status=2)
    commands.run(tmp_path, *arguments, "--empty-replay")


def test_resume_changes_only_the_settings_that_it_is_given_and_mlflow_follows(copy):
    run = last_sweep(copy).runs()[0]
    before = mlflow_runs(copy)[1][run.record().name].info.run_id
    commands.run(copy, "resume", run.path, "total_steps=2000", "hardware.cores=2")
    assert [run.config()["hardware"][key] for key in ("cores", "precision")] == [2, "fp32"]
    tracked = mlflow_runs(copy)[1][run.record().name]
    assert (tracked.info.run_id, tracked.data.params["total_steps"]) == (before, "2000")
    assert len({run.data.tags["configuration"] for run in mlflow_runs(copy)[1].values()}) == 2
    assert "without hardware=slurm" in commands.run(
        copy, "resume", run.path, "total_steps=3e3", "hardware.gpus=1", status=2
    )


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_command_stopped_in_its_report_finishes_that_sweep(ending, tmp_path):
    arguments = "-m", "algorithm.gamma=0.9,0.8", "algorithm.learning_rate=1e-3,1e-4", "total_steps=64", *QUICK
    process = commands.start(tmp_path, *arguments)
    commands.wait_until(lambda: list(tmp_path.glob("runs/*/report")))
    os.killpg(process.pid, ending)
    assert process.wait() != 0
    assert "4 of 4 runs have finished" in commands.run(tmp_path, *arguments)
    (sweep,) = sweeps_in(tmp_path / "runs")
    assert len(summary(sweep)) == 4 and sweep.record().tracked


def test_the_same_command_finishes_a_sweep_of_which_one_run_was_extended(copy):
    extended, stopped = (sweep := last_sweep(copy)).runs()
    stopped.update(status="interrupted")
    commands.run(copy, "resume", extended.path, "total_steps=2000")
    assert "Continuing" in commands.run(copy, *DQN, "total_steps=1600")
    assert sweeps_in(copy / "runs") == [sweep] and sorted(summary(sweep)["steps"]) == [1600, 2000]


@pytest.mark.parametrize("through", ["the database", "a server"])
def test_mlflow_drops_the_steps_that_a_kill_threw_away(through, tmp_path):
    (host := tmp_path / "host").mkdir()
    with commands.server(host) if through == "a server" else commands.no_server() as variables:
        arguments = (
            *toy_envs.overrides("Keyed"),
            "algorithm=a2c",
            "total_steps=1e9",
            "log_every=400",
            "checkpoint_seconds=2",
        )
        process, store = commands.start(tmp_path, *arguments, **variables), host if variables else tmp_path
        commands.wait_until(lambda: list(tmp_path.glob("runs/*/*/checkpoints/resume-*.pt")))
        (run,) = last_sweep(tmp_path).runs()

        def tracked():
            return mlflow_runs(store)[1].get(run.record().name) if (store / "runs/mlflow.db").exists() else None

        commands.wait_until(lambda: (own := tracked()) and "step" in own.data.tags and run.resume_step)
        for member in commands.family(process):
            member.kill()
        process.wait()
        for step in run.resume_steps()[:-1]:
            run.resume_path(step).unlink()
        if int(tracked().data.tags["step"]) <= run.resume_step:
            run.resume_path(run.resume_step).unlink()
        mlflow_runs(store)[0].set_tag(tracked().info.run_id, "mine", "kept")
        total = run.metrics()[-1]["step"] + 400
        assert "behind" not in commands.run(tmp_path, "resume", run.path, f"total_steps={total}", **variables)
    history = mlflow_runs(store)[0].get_metric_history(tracked().info.run_id, "train/gradient_norm")
    assert sorted((each.step, each.value) for each in history) == [
        (r["step"], r["train/gradient_norm"]) for r in results(run)
    ]
    assert (tracked().data.params["total_steps"], tracked().data.tags["mine"]) == (str(total), "kept")
    assert (run.path / "superseded/1/metrics.jsonl").exists()
