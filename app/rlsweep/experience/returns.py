"""From rewards to learning targets."""

import torch
from torch import Tensor

from rlsweep.accelerate.scan import scan_backwards
from rlsweep.experience.rollout import Rollout


def discounted_sums(x: Tensor, decay: Tensor) -> Tensor:
    """y[t] = x[t] + decay[t] * y[t + 1] over [runs, steps, envs]."""
    if (quickly := scan_backwards(x, decay)) is not None:
        return quickly
    sums, decays = list(x.unbind(1)), decay.expand_as(x).unbind(1)
    for step in reversed(range(len(sums) - 1)):
        sums[step] = torch.addcmul(sums[step], decays[step], sums[step + 1])
    return torch.stack(sums, 1)


def advantages(rollout: Rollout, value: Tensor, gamma: Tensor, gae_lambda: Tensor) -> Tensor:
    """Generalised advantage estimates (Schulman et al. 2016, eq. 16). value and the result are [runs, samples].

    A[t] = delta[t] + gamma * lambda * A[t + 1], where delta[t] = r[t] + gamma * V(s[t + 1]) - V(s[t]).
    """
    value, gamma = value.reshape(rollout.reward.shape), gamma.unsqueeze(2)
    next_value = rollout.bootstrap + rollout.continues * torch.cat([value[:, 1:], value[:, :1]], 1)
    delta = rollout.reward + gamma * next_value - value
    return discounted_sums(delta, gamma * gae_lambda.unsqueeze(2) * rollout.continues).flatten(1)


def standardised(x: Tensor) -> Tensor:
    """Each run's row of x [runs, samples] with mean 0 and standard deviation 1."""
    centred = x - x.mean(1, keepdim=True)
    return centred / ((centred * centred).mean(1, keepdim=True).sqrt() + 1e-8)


def explained_variance(value: Tensor, target: Tensor) -> Tensor:
    """1 - Var(target - value) / Var(target) for each run: 1 for a perfect critic, and 0 for a constant one."""
    errors, targets = (
        (x - x.mean(1, keepdim=True)).square().sum(1) for x in ((target - value).double(), target.double())
    )
    return (1 - errors / targets).float()  # in single precision, the last bits would depend on the group
