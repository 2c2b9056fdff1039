import dataclasses
import os
import signal

import numpy as np
import psutil
import pytest
import torch

import commands
import toy_envs
from jobs import job, rows, trainer_for
from rlsweep.parallel.pool import WorkerError
from rlsweep.store import checkpoints

SMALL = "preset=none", "algorithm.num_envs=5", "algorithm.rollout_steps=9", "algorithm.normalise_observations=true"
SMALL += ("algorithm.normalise_rewards=true",)
DISTRIBUTED = "hardware=distributed", "hardware.actors=3"


def two_seeds(*overrides):
    return trainer_for(*(dataclasses.replace(job(*SMALL, *overrides), seed=seed) for seed in (0, 1)))


def assert_same_updates(first, second, steps=8):
    for _ in range(steps):
        one, other = first.step(), second.step()
        assert one.steps == other.steps
        assert one.episodes.tolist() == other.episodes.tolist()
    for run in 0, 1:
        torch.testing.assert_close(rows(first.state, run), rows(second.state, run), rtol=1e-4, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "case",
    [
        ("algorithm=a2c",),
        ("algorithm=ppo", "network=lstm"),
        ("algorithm=ppo", "environment=pendulum"),
        ("algorithm=a2c", "environment=liftsim"),
        ("algorithm=ppo", *toy_envs.overrides("Masked")),
    ],
    ids=" ".join,
)
def test_actors_make_the_same_updates_as_one_process(case):
    assert_same_updates(two_seeds(*case), two_seeds(*case, *DISTRIBUTED))


@pytest.mark.slow
def test_a_checkpoint_moves_from_one_process_to_actors(tmp_path):
    alone, shared = two_seeds("network=lstm"), two_seeds("network=lstm", *DISTRIBUTED)
    alone.step()
    for run in 0, 1:
        checkpoints.save(tmp_path / "saved.pt", alone.state, run)
        checkpoints.restore(shared.state, run, checkpoints.load(tmp_path / "saved.pt")["state"])
    assert_same_updates(alone, shared)


@pytest.mark.parametrize(
    ("number", "cause"), [(signal.SIGKILL, "killed by SIGKILL"), (signal.SIGSTOP, "did not answer within 1 s")]
)
@pytest.mark.slow
def test_a_dead_or_stalled_actor_is_named_and_nothing_is_left(number, cause):
    trainer = two_seeds(*DISTRIBUTED)
    trainer.step()
    actors = trainer._learner.players
    processes = [psutil.Process(worker._process.pid) for worker in actors._workers.values()]
    addresses = {c.laddr.ip for process in [*processes, psutil.Process()] for c in process.net_connections()}
    assert addresses == {"127.0.0.1"}
    actors._actors[1].peer = actors._actors[1].peer._replace(seconds=1)
    os.kill(processes[1].pid, number)
    with pytest.raises(WorkerError, match=f"actor 2 failed: it.* {cause}"):
        for _ in range(100):
            trainer.step()
    trainer.close()
    assert not any(process.is_running() for process in processes)


def test_an_environments_error_names_the_actor():
    outcome = two_seeds(*toy_envs.overrides("Faulty"), *DISTRIBUTED).step()
    assert str(outcome.faults[1]) == "actor 1: RuntimeError: the motor burned out"


@pytest.mark.slow
def test_the_same_command_continues_after_an_actors_death(tmp_path):
    arguments = "algorithm=a2c", "total_steps=4e4", "checkpoint_seconds=0.1"
    process = commands.start(tmp_path, *arguments, "hardware=distributed")
    commands.wait_until(lambda: list(tmp_path.glob("runs/*/*/checkpoints/resume-*.pt")))
    family = psutil.Process(process.pid).children(recursive=True)
    max(family, key=lambda member: (len(member.parents()), member.pid)).kill()
    assert "actor 2 failed: its process was killed by SIGKILL" in commands.finish(process, status=1)
    commands.wait_until_gone(family)
    assert "Continuing" in commands.run(tmp_path, *arguments, "hardware=distributed")
    (continued,) = commands.last_sweep(tmp_path).runs()
    commands.run(tmp_path, *arguments)
    (uninterrupted,) = commands.last_sweep(tmp_path).runs()
    assert continued != uninterrupted
    assert np.array_equal(continued.episodes(), uninterrupted.episodes())
