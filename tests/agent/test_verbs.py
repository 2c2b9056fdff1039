"""evaluate, export and report through the installed command."""

import json
import shutil
import subprocess
import sys

import imageio.v3
import pytest

import commands
import rlsweep
from commands import last_sweep, mlflow_runs

WITHOUT_RLSWEEP = """
import sys
sys.modules["rlsweep"] = None
import mlflow, numpy, torch
mlflow.set_tracking_uri("sqlite:///runs/mlflow.db")
observation = numpy.float32([[1, 0, 0.5], [0, -1, -3]])
print(torch.export.load("agent.pt2").module()(torch.tensor(observation))[1].item())
print(mlflow.pyfunc.load_model(sys.argv[1]).predict(observation)[1].item())
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    commands.run(folder, "-m", "environment=pendulum", "seed=0,1", "total_steps=2000", *commands.QUICK)
    return folder


@pytest.mark.slow
def test_evaluation_scores_anew_and_its_video_reaches_mlflow(folder):
    run = last_sweep(folder).runs()[1]
    output = commands.run(folder, "evaluate", run.path, "checkpoint=best", "--video")
    (result,), (video,) = (run.evaluations_path.glob(f"best-*.{kind}") for kind in ("json", "mp4"))
    score = json.loads(result.read_text())["mean"]
    assert f"Return: {score:.6g} (95%" in output
    assert score not in [row.get("eval/return") for row in run.metrics()]
    assert imageio.v3.imread(video, index=199).std() > 0
    client, tracked = mlflow_runs(folder)
    own = tracked[run.record().name]
    assert own.data.metrics["test/best_return"] == score
    assert f"evaluations/{video.name}" in [file.path for file in client.list_artifacts(own.info.run_id, "evaluations")]


@pytest.mark.slow
def test_a_run_exported_by_its_mlflow_id_acts_without_rlsweep(folder):
    run = last_sweep(folder).runs()[0]
    run_id = mlflow_runs(folder)[1][run.record().name].info.run_id
    uri = commands.run(folder, "export", run_id, "--out", "agent.pt2", "--mlflow").partition("model: ")[2].split()[0]
    done = subprocess.run([sys.executable, "-c", WITHOUT_RLSWEEP, uri], cwd=folder, capture_output=True, text=True)
    expected = rlsweep.load(run.path).act([0, -1, -3]).item()
    assert list(map(float, done.stdout.split())) == pytest.approx([expected] * 2, abs=1e-5), done.stderr


@pytest.mark.slow
def test_a_report_is_rebuilt_from_a_copy_of_the_folder_alone(folder, tmp_path):
    sweep = last_sweep(folder)
    shutil.copytree(sweep.path, tmp_path / "copy", ignore=shutil.ignore_patterns("report"))
    commands.run(tmp_path, "report", "copy")
    assert (tmp_path / "copy/report/summary.csv").read_text() == (sweep.report_path / "summary.csv").read_text()


@pytest.mark.slow
def test_a_path_that_is_no_run_says_what_would_be(folder):
    assert "has 2 runs. Name one" in commands.run(folder, "export", last_sweep(folder).path, status=2)
    assert f"The latest in it is {last_sweep(folder).path}" in commands.run(folder, "report", "runs", status=2)
    assert "Did you mean evaluate?" in commands.run(folder, "evalute", "runs", status=2)
