import math

import pytest
import torch

from jobs import assert_identical, job, rows, train, trainer_for
from rlsweep import nn
from rlsweep.algorithms.a2c import policy_gradient_loss
from rlsweep.algorithms.ppo import clipped_surrogate, diagnostics, distance_moved


def test_clipped_surrogate_golden_values_and_slopes():
    ratio = torch.tensor([[0.5, 1.0, 1.5, 0.5, 1.0, 1.5]] * 2, requires_grad=True)
    advantage = torch.tensor([[2.0, 2, 2, -2, -2, -2]] * 2)
    loss = clipped_surrogate(ratio, advantage, clip=torch.tensor([[0.2], [0.6]]))
    assert loss[0].tolist() == pytest.approx([-1, -2, -2.4, 1.6, 2, 3])
    assert loss[1].tolist() == pytest.approx([-1, -2, -3, 1, 2, 3])
    assert torch.autograd.grad(loss.sum(), ratio)[0].tolist() == [[-2, -2, 0, 0, 2, 2], [-2, -2, -2, 2, 2, 2]]


def test_policy_gradient_loss():
    assert policy_gradient_loss(torch.tensor([[-1.0, -0.5]]), torch.tensor([[2.0, -4]])).tolist() == [[2, -2]]


def test_ppos_diagnostics_are_over_all_minibatches():
    ratios = [torch.tensor([[1.0, 1.1]] * 2), torch.tensor([[0.5, 2.0]] * 2)]
    value, target = torch.tensor([[1.0, 2, 3], [7, 7, 7]]), torch.tensor([[2.0, 4, 6]] * 2)
    found = diagnostics(ratios, torch.tensor([[0.2], [0.6]]), value, target)
    assert found["clip_fraction"].mean(1).tolist() == [0.5, 0.25]
    assert found["approx_kl"].mean(1).tolist() == pytest.approx([(0.1 - math.log(1.1) + 0.5) / 4] * 2)
    assert found["explained_variance"].tolist() == pytest.approx([0.75, 0])


@pytest.mark.parametrize(("decay", "scheduled"), [("linear", 0.5), ("constant", 2.0)])
def test_a_brake_holds_back_only_the_runs_over_the_limit_and_lets_go_again(decay, scheduled):
    rate = nn.Schedule(torch.full((3, 1), 2.0), decay)
    brake = nn.Brake(0.02, rate.value)
    brake.follow(torch.tensor([[0.0, 0.0], [0.0088, 0.0488], [9.0, 9.0]]))
    rate.advance(0.75, brake)
    assert (rate.value / scheduled).flatten().tolist() == pytest.approx([1, 1 / 1.2, 1 / 1.5])
    brake.follow(torch.zeros(3, 2))
    rate.advance(0.75, brake)
    assert rate.value.flatten().tolist() == pytest.approx([scheduled] * 3)


def test_largest_kl_bounds_how_far_a_rollout_moves_the_policy():
    small = ["algorithm=ppo", "environment=pendulum", "algorithm.num_envs=2", "algorithm.learning_rate=0.02"]
    free, held = (
        train(trainer_for(job(*small, f"algorithm.largest_kl={limit}")), 6000).diagnose()["approx_kl"].mean()
        for limit in ("null", 0.001)
    )
    assert held < 0.003 < 0.01 < free


def test_a_divergence_that_no_update_caused_does_not_count():
    noisy, moved = torch.tensor([[0.5, 1.5]]), torch.tensor([[0.25, 1.75]])
    assert distance_moved([noisy] * 4, 2).mean().item() == pytest.approx(0, abs=1e-7)
    assert distance_moved([noisy, noisy, moved, moved], 2).mean().item() == pytest.approx(math.log(0.75 / 0.4375) / 2)


def test_a_braked_run_is_the_same_in_any_group():
    settings = "environment=pendulum", "algorithm.largest_kl=1e-4", "algorithm.epochs=2"
    jobs = [job(*settings, f"seed={seed}") for seed in range(3)]
    alone, together = trainer_for(jobs[2]), trainer_for(*jobs)
    train(alone, 6000), train(together, 6000)
    assert alone.state["brake.share"].item() < 0.5
    assert_identical(rows(alone.state, 0), rows(together.state, 2))
