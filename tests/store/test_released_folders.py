"""What was stored in format 1 still opens. `actions.json` has what its agents did with some observations."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch

import commands
import rlsweep
from commands import mlflow_runs, summary
from rlsweep.agent.evaluate import score
from rlsweep.agent.export import export
from rlsweep.agent.saved import Saved
from rlsweep.report.write import write_report
from rlsweep.store.sweep import SweepFolder

NAMES = "ppo", "lstm", "sac", "masked", "dqn"


@pytest.fixture
def folder(tmp_path):
    with tarfile.open(Path(__file__).with_name("format1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.mark.parametrize("name", NAMES)
def test_an_agent_acts_as_it_did_and_is_evaluated_exported_and_reported(name, folder):
    agent, expected = (
        rlsweep.load(path := folder / "runs" / name),
        json.loads((folder / "actions.json").read_text())[name],
    )
    np.testing.assert_allclose([agent.act(seen) for seen, _ in expected], [action for _, action in expected], atol=1e-5)
    assert np.isfinite(score([Saved.find(path)], 0)[0].score).all()
    export(Saved.find(path), folder / "agent.pt2", log_model=False)
    if name in ("ppo", "sac", "dqn"):
        exported = torch.export.load(folder / "agent.pt2").module()(torch.tensor([seen for seen, _ in expected]))
        np.testing.assert_allclose(exported, [action for _, action in expected], atol=1e-4)
    write_report([sweep := SweepFolder(path)], sweep.report_path)
    assert summary(sweep)[["seeds", "unfinished"]].to_numpy().tolist() == [[0, 1] if name == "dqn" else [1, 0]]


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_run_is_resumed_in_its_own_mlflow_run(name, folder):
    (run,) = SweepFolder(folder / "runs" / name).runs()
    before, tracked = run.metrics(), mlflow_runs(folder)[1][run.record().name].info.run_id
    more = [] if name == "dqn" else [f"total_steps={2 * run.config()['total_steps']}", "--empty-replay"]
    assert ("warms up again" in commands.run(folder, "resume", run.path, *more)) == (name == "sac")
    assert run.record().status == "finished" and run.metrics()[: len(before)] == before != run.metrics()
    client, runs = mlflow_runs(folder)
    assert runs[run.record().name].info.run_id == tracked
    assert len(client.get_metric_history(tracked, "time/elapsed")) == len(run.metrics())
    assert client.list_artifacts(tracked, "checkpoints")
