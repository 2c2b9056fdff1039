"""With default settings, the units of observations and rewards make no difference."""

import pytest
import torch

import users_envs
from jobs import greedy_score, job, rows, train, trainer_for

SIZES = {
    "a2c": (),
    "a3c": ("workers=1",),
    "async_q": ("workers=1", "num_envs=2"),
    "dqn": ("warm_up_steps=100", "batch_size=16"),
    "ga": ("population=20", "normalising_steps=50"),
    "ppo": ("rollout_steps=16",),
    "sac": ("warm_up_steps=100", "batch_size=16", "num_envs=8"),
}
SMALL, LARGE = 2.0**-24, 2.0**20  # powers of two, which round as 1 does


def trained(algorithm, units, steps):
    task = users_envs.overrides("Sides", units=str(list(units)).replace(" ", ""), continuous=algorithm == "sac")
    sizes = (f"algorithm.{setting}" for setting in SIZES[algorithm])
    one = job(f"algorithm={algorithm}", *task, *sizes, "network.hidden=[32,32]", f"total_steps={steps}")
    train(trainer := trainer_for(one), steps)
    return one, trainer


@pytest.mark.parametrize("algorithm", SIZES)
@pytest.mark.slow
def test_the_weights_are_the_same_in_any_units(algorithm):
    weights = [
        {name: x for name, x in rows(trained(algorithm, units, 800)[1].policy.state, 0).items() if "normal" not in name}
        for units in [(1, 1, 1), (SMALL, LARGE, SMALL), (LARGE, SMALL, LARGE)]
    ]
    torch.testing.assert_close(weights[1], weights[0], atol=1e-4, rtol=0)
    torch.testing.assert_close(weights[2], weights[0], atol=1e-4, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", SIZES)
@pytest.mark.parametrize("units", [(1e-7, 1e6, 1e-7), (1e6, 1e-7, 1e6)])
def test_it_learns_in_any_units(algorithm, units):
    one, trainer = trained(algorithm, units, 30_000)
    assert greedy_score(trainer, one) == pytest.approx(6 * units[2], rel=0.02)
