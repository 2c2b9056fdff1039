import os
import signal

import numpy as np
import pytest
import torch

import toy_envs
from jobs import job, train, trainer_for
from rlsweep.accelerate import new_backend
from rlsweep.algorithms.async_q import QLearner, loss_terms, returns
from rlsweep.experience import Window
from rlsweep.parallel.pool import WorkerError
from rlsweep.training.building import group_of


def test_returns_bootstrap_only_at_a_cut():
    column = lambda *values: torch.tensor(values).view(1, -1, 1)  # noqa: E731
    window = Window(None, None, column(1.0, 2, 3, 4), column(99.0, 0, 99, 10), column(1.0, 0, 1, 0))
    assert returns(window, 0.5).tolist() == [[2, 2, 7.5, 9]]


def test_loss_terms():
    terms = loss_terms(*torch.tensor([5.0, 4, 2, 7]), gamma=0.9)
    assert {name: x.item() for name, x in terms.items()} == pytest.approx(
        {"accuracy": 0.9, "consistency": 4, "advantage": 1}
    )


def test_buffers_overlap_and_pair_each_action_with_the_observation_before_it():
    settings = (
        "algorithm.buffer_max=5",
        "algorithm.buffer_min=2",
        "algorithm.num_envs=1",
        "algorithm.normalise_observations=false",
    )
    one = job("algorithm=async_q", *toy_envs.overrides("Counter", lengths="[7]"), *settings)
    buffer = QLearner(group_of([one], new_backend()))._buffer
    assert buffer.refill(1)[0].inputs.flatten().tolist() == [0, 1, 2, 3, 4]
    boldness, (second, episodes) = buffer._boldness.copy(), buffer.refill(1)
    assert second.inputs.flatten().tolist() == [3, 4, 5, 6, 0]
    assert second.continues.flatten().tolist() == [1, 1, 1, 0, 0]
    assert (second.next_value.flatten() == 0).tolist() == [False, False, False, True, False]
    assert episodes["score"].tolist() == [7] and buffer._boldness != boldness


@pytest.mark.parametrize("algorithm", ["a3c", "async_q"])
def test_every_worker_moves_the_shared_weights(algorithm):
    trainer = trainer_for(job(f"algorithm={algorithm}", "preset=none", "algorithm.workers=3", "total_steps=2e4"))
    outcome = train(trainer, 20_000)
    steps = trainer.state["steps"][0].numpy()
    assert steps.min() > 0 and steps.sum() == outcome.steps
    assert all(outcome.metrics[f"episodes_worker_{number}"] > 0 for number in range(3))
    assert {"value", "gradient_norm", "weight_norm"} <= outcome.metrics.keys()
    updates = steps // 40 if algorithm == "a3c" else (steps - 160) // 320
    assert (
        updates.max() < trainer.state["optimiser.updates"].item() <= updates.sum()
    )  # with no lock, a count may be lost
    first, second = (
        trainer.state[name] for name in sorted(trainer.state) if name.endswith("envs.chance") and "2" not in name
    )
    assert not np.intersect1d(first, second).size


def test_a_workers_error_and_death_are_named():
    with pytest.raises(WorkerError, match=r"worker \d failed: RuntimeError: the motor burned out"):
        train(trainer_for(job("algorithm=a3c", *toy_envs.overrides("Faulty"))), 1e6)
    trainer = trainer_for(job("algorithm=async_q"))
    trainer.step()
    os.kill(trainer._workers._pool.members[1].worker._process.pid, signal.SIGKILL)
    with pytest.raises(WorkerError, match="worker 1 failed: its process was killed by SIGKILL"):
        train(trainer, 1e9)
    trainer.close()
    assert not any(member.worker.alive for member in trainer._workers._pool.members)
