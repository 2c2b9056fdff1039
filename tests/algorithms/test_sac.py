import numpy as np
import pytest
import torch

from jobs import job, trainer_for
from rlsweep.algorithms.sac import actor_loss, critic_loss, soft_target, temperature_loss
from rlsweep.streams import Streams


def test_golden_values():
    def row(*values):
        return torch.tensor([values], dtype=torch.float32)

    assert soft_target(row(1, 2), row(0.5, 0), row(4, 9), row(-2, 1), row(0.5)).tolist() == [[3.5, 2]]
    assert critic_loss(row(1, 6), row(2, 2)).tolist() == [[0.5, 8]]
    assert actor_loss(row(-2, 4), row(3, 3), row(0.5)).tolist() == [[-4, -1]]
    assert temperature_loss(row(2), row(0.5, 3), row(-1)).tolist() == [[1, -4]]


def test_the_log_density_is_that_of_a_squashed_normal():
    actor = trainer_for(job("algorithm=sac", "environment=pendulum")).policy
    inputs, noise = (torch.from_numpy(Streams([0], name).normal(50, size)) for name, size in (("x", 3), ("noise", 1)))
    mean, log_std = actor.body(inputs).chunk(2, 2)
    normal = torch.distributions.Normal(mean, log_std.exp())
    reference = torch.distributions.TransformedDistribution(normal, torch.distributions.TanhTransform())
    action, log_prob = actor.sample(inputs, noise)
    torch.testing.assert_close(log_prob, reference.log_prob(action).sum(2), rtol=1e-3, atol=1e-3)
    assert actor.sample(inputs, 100 * noise)[1].isfinite().all()


def test_warm_up_covers_the_bounds_evenly():
    actor = trainer_for(job("algorithm=sac", "environment=pendulum")).policy
    action = actor.explore(np.zeros((1, 10_000, 3), np.float32), 1.0, Streams([0], "test"))
    assert np.quantile(action, [0, 0.25, 1]) == pytest.approx([-2, -1, 2], abs=0.05)
    assert actor.range.to_unit(torch.tensor([-2.0, 1])).tolist() == [-1, 0.5]
