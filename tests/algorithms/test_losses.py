import math

import pytest
import torch

from rlsweep.algorithms.a2c import policy_gradient_loss
from rlsweep.algorithms.ppo import clipped_surrogate, diagnostics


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
