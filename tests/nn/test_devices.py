"""The GPU path. Without a GPU, torch's meta device, which has shapes but no numbers, stands in to find mix-ups."""

import dataclasses

import numpy as np
import pytest
import torch

import commands
import toy_envs
from jobs import assert_identical, greedy_score, job, rows, train, trainer_for
from rlsweep.accelerate import TunedBackend
from rlsweep.store import checkpoints
from rlsweep.sweep.machine import Machine

ON_POLICY = "algorithm.num_envs=4", "algorithm.rollout_steps=8"
OFF_POLICY = *ON_POLICY, "algorithm.warm_up_steps=32", "algorithm.batch_size=16", "algorithm.replay_size=1000"
PIXELS = *toy_envs.overrides("Recall", pixels=True), "network.cnn_features=32"
CASES = {
    "a2c": ("algorithm=a2c", *ON_POLICY),
    "a2c pixels": ("algorithm=a2c", *ON_POLICY, *PIXELS),
    "ppo continuous": ("environment=pendulum", *ON_POLICY, "algorithm.batch_size=16", "algorithm.epochs=1"),
    "ppo masks": (*toy_envs.overrides("Masked", choices=2), *ON_POLICY, "algorithm.epochs=1"),
    "ppo pixels lstm": ("network=cnn_lstm", *ON_POLICY, *PIXELS, "algorithm.batch_size=16", "algorithm.epochs=1"),
    "dqn pixels": ("algorithm=dqn", *OFF_POLICY, *PIXELS, "algorithm.dueling=true", "algorithm.held_out_states=4"),
    "sac": ("algorithm=sac", "environment=pendulum", *OFF_POLICY),
}


def two_seeds(case):
    return [dataclasses.replace(job("preset=none", "total_steps=1000", *CASES[case]), seed=seed) for seed in (0, 1)]


@pytest.mark.parametrize("case", CASES)
def test_no_tensor_strays_from_the_device_and_nothing_reads_one_but_the_backend(case, monkeypatch):
    monkeypatch.setattr(TunedBackend, "array", lambda _, x: torch.zeros(x.shape, dtype=x.dtype).numpy())
    trainer = trainer_for(*two_seeds(case), device="meta", bf16=True)
    outcome = train(trainer, 64)
    assert outcome.metrics and all(values.is_meta for values in outcome.metrics.values())


@pytest.mark.gpu
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("bf16", [False, True])
def test_graph_replay_changes_nothing(case, bf16, monkeypatch):
    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        trainers = [trainer_for(*two_seeds(case), device="cuda", bf16=bf16)]
        monkeypatch.setattr(TunedBackend, "accelerate", lambda _, function: function)
        trainers.append(trainer_for(*two_seeds(case), device="cuda", bf16=bf16))
        for trainer in trainers:
            train(trainer, 500)
    torch.testing.assert_close(*(rows(trainer.state, 1) for trainer in trainers))


@pytest.mark.gpu
@pytest.mark.parametrize("case", CASES)
def test_a_checkpoint_moves_to_the_gpu_and_back(case, tmp_path):
    first, on_gpu, last = (trainer_for(*two_seeds(case), device=device) for device in ("cpu", "cuda", "cpu"))
    train(first, 100)
    for source, target in (first, on_gpu), (on_gpu, last):
        for run in 0, 1:
            checkpoints.save(tmp_path / "saved.pt", source.state, run)
            checkpoints.restore(target.state, run, checkpoints.load(tmp_path / "saved.pt")["state"])
    assert_identical(rows(first.state, 1), rows(last.state, 1))
    assert all(values.isfinite().all() for values in train(on_gpu, 200).metrics.values())


@pytest.mark.gpu
@pytest.mark.parametrize(("algorithm", "environment", "target"), [("dqn", "cartpole", 475), ("sac", "pendulum", -250)])
def test_the_presets_learn_on_the_gpu(algorithm, environment, target):
    one = job(f"algorithm={algorithm}", f"environment={environment}")
    jobs = [dataclasses.replace(one, seed=seed) for seed in range(100, 105)]
    trainer = trainer_for(*jobs, device="cuda", bf16=True)
    train(trainer, one.total_steps)
    assert np.median(greedy_score(trainer, one)) >= target


@pytest.mark.gpu
def test_auto_takes_the_gpu_for_pictures_and_the_agent_plays_on_the_cpu(tmp_path):
    assert "on cuda:0" in commands.run(tmp_path, *CASES["a2c pixels"], "total_steps=640")
    assert "Return: " in commands.run(tmp_path, "evaluate", commands.last_sweep(tmp_path).path)


def test_groups_that_gain_from_a_gpu_are_spread_over_them():
    machine = Machine(cores=8, gpus=2, memory=2**36)
    assert machine.devices_for(job()) == machine.devices_for(job("algorithm=ga", "hardware=cuda")) == ["cpu"]
    for each in job(*PIXELS), job("network.hidden=[1024,1024]"), job("hardware=cuda"):
        assert machine.devices_for(each) == ["cuda:0", "cuda:1"]
        assert machine.places_for(each) == 2
