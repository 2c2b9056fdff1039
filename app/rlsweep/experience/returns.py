"""From rewards to learning targets."""

import numpy as np
import torch
from torch import Tensor

from rlsweep.experience.rollout import Rollout
from rlsweep.jit import kernel
from rlsweep.nn.tape import taped


@kernel
def _accumulate_backwards(x: np.ndarray, decay: np.ndarray) -> None:
    for run in range(len(x)):
        for step in range(x.shape[1] - 2, -1, -1):
            for env in range(x.shape[2]):
                x[run, step, env] += decay[run, step, env] * x[run, step + 1, env]


def discounted_sums(x: Tensor, decay: Tensor) -> Tensor:
    """y[t] = x[t] + decay[t] * y[t + 1] over [runs, steps, envs]. Overwrites x."""
    if x.is_cpu:
        taped(_accumulate_backwards, x.numpy(), decay.numpy())
    else:
        for step in reversed(range(x.shape[1] - 1)):
            x[:, step].addcmul_(decay[:, step], x[:, step + 1])
    return x


def advantages(rollout: Rollout, value: Tensor, gamma: Tensor, gae_lambda: Tensor) -> Tensor:
    """Generalised advantage estimates (Schulman et al. 2016, eq. 16). value and the result are [runs, samples].

    A[t] = delta[t] + gamma * lambda * A[t + 1], where delta[t] = r[t] + gamma * V(s[t + 1]) - V(s[t]).
    """
    value, gamma = value.reshape(rollout.reward.shape), gamma.unsqueeze(2)
    next_value = torch.addcmul(rollout.bootstrap, rollout.continues, torch.cat([value[:, 1:], value[:, :1]], 1))
    delta = rollout.reward + gamma * next_value - value
    return discounted_sums(delta, gamma * gae_lambda.unsqueeze(2) * rollout.continues).flatten(1)


def standardised(x: Tensor) -> Tensor:
    """Each run's row of x [runs, samples] with mean 0 and standard deviation 1."""
    centred = x - x.mean(1, keepdim=True)
    return centred / ((centred * centred).mean(1, keepdim=True).sqrt() + 1e-8)
