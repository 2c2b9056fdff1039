import numpy as np
import pytest

from jobs import assert_identical, job, rows, trainer_for
from rlsweep.store import checkpoints
from rlsweep.store.restart import Restart
from rlsweep.store.run import MetricsReader, RunFolder, RunRecord


@pytest.fixture
def folder(tmp_path):
    (folder := RunFolder(tmp_path)).create(RunRecord("cartpole", "dqn", 0, {}), {})
    return folder


@pytest.mark.slow
def test_a_replay_saved_in_pieces_comes_back_whole_and_takes_the_room_of_about_one(folder):
    one = job("algorithm=dqn", "preset=none", "algorithm.replay_size=1600", "algorithm.warm_up_steps=1e5")
    trainer, restart, chance, saved = trainer_for(one), Restart(folder, 0), np.random.default_rng(0), {}
    for count in [*chance.integers(1, 20, 60), 500, 3]:  # the last but one goes round the ring twice
        step = [trainer.step() for _ in range(count)][-1].steps
        restart.save(trainer.state, step, False)
        saved[step] = rows(trainer.state, 0)
        assert sum(len(checkpoints.load(path)["slot"]) for path in folder.path.glob("*/replay-*")) < (
            2600 if count < 20 and step < 9000 else 4000
        )
        for earlier in folder.resume_steps():
            Restart(folder, 0).restore((restored := trainer_for(one)).state, earlier)
            assert_identical(rows(restored.state, 0), saved[earlier])
    assert len(folder.resume_steps()) == 2


def test_a_reader_gets_each_row_once_and_starts_again_after_a_rewind(folder):
    reader = MetricsReader(folder)
    folder.add_metrics(1, {})
    bookmark = folder.bookmark()
    folder.add_metrics(2, {})
    assert [[row["step"] for row in reader.new_rows()] for _ in range(2)] == [[1, 2], []]
    folder.rewind(bookmark)
    folder.add_metrics(3, {})
    assert [row["step"] for row in reader.new_rows()] == [1, 3]
