import json

import numpy as np
import pytest
import torch

from rlsweep.errors import UsageError
from rlsweep.store import checkpoints
from rlsweep.store.files import replacing
from rlsweep.store.run import RunFolder, RunRecord
from rlsweep.store.sweep import SweepFolder, SweepRecord


@pytest.fixture
def run(tmp_path):
    folder = RunFolder(tmp_path / "run")
    folder.create(RunRecord("cartpole", "ppo", 0, {}), {})
    return folder


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), replacing(path) as draft:
        draft.write_text("ne")
        raise OSError("disk full")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("file", "old")]


def test_a_checkpoint_holds_its_own_run_only(tmp_path):
    checkpoints.save(tmp_path / "one.pt", {"a": torch.ones(100, 10_000), "b": np.arange(100)}, 7, step=3)
    loaded = checkpoints.load(tmp_path / "one.pt")
    assert (loaded["step"], loaded["state"]["b"].item()) == (3, 7)
    assert (tmp_path / "one.pt").stat().st_size < 50_000
    with pytest.raises(UsageError, match="only it or the agent has b"):
        checkpoints.restore({"a": torch.ones(1, 10_000)}, 0, loaded["state"])


def test_a_checkpoint_with_objects_in_it_is_not_loaded(tmp_path):
    torch.save({"format": 1, "state": RunFolder(tmp_path)}, tmp_path / "objects.pt")
    with pytest.raises(UsageError, match="not a checkpoint of tensors"):
        checkpoints.load(tmp_path / "objects.pt")


def test_a_newer_format_is_refused(run):
    (run.path / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(UsageError, match="has format 99"):
        run.record()


def test_a_half_written_row_is_left_out_and_rewinding_drops_later_ones(run):
    run.add_metrics(1, {"x": 1.0})
    bookmark = run.bookmark()
    run.add_metrics(2, {"x": 2.0})
    with run.metrics_path.open("a") as file:
        file.write('{"step": 3, "x"')
    assert [row["step"] for row in run.metrics()] == [1, 2]
    run.rewind(bookmark)
    run.add_metrics(2, {"x": 5.0})
    assert [row["x"] for row in run.metrics()] == [1, 5]


def test_folder_names_are_short_and_flat_and_a_sweep_is_never_overwritten(tmp_path):
    sweep, record = SweepFolder(tmp_path), SweepRecord("id", "rlsweep", {}, "local")
    sweep.create(record, [(RunRecord("../ALE/Pong-v5 [é]" + "x" * 300, "ppo", 0, {}), {})] * 2)
    assert len({run.path for run in sweep.runs()}) == 2
    assert all(run.path.parent == tmp_path and len(run.path.name) < 60 for run in sweep.runs())
    with pytest.raises(UsageError, match="already holds a sweep"):
        sweep.create(record, [])
