"""Adam and three kinds of RMSprop, with a learning rate and a gradient limit for each run."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlsweep.nn.backend import Backend
from rlsweep.nn.kernels import optimiser as kernels
from rlsweep.nn.settings import OptimiserName
from rlsweep.nn.tape import taped
from rlsweep.state import State

_WORTH_SHARING = 2**16  # weights that one thread would take longer over than it takes to wake another


class Rule(NamedTuple):
    """With m and v the moving averages of the gradient g and of its square, a weight falls by

    rate * g / (sqrt(v + inner_epsilon) + outer_epsilon)
    """

    mean_decay: float
    square_decay: float
    inner_epsilon: float = 0.0
    outer_epsilon: float = 0.0
    adam: bool = False  # m stands in for g, and both averages are corrected for starting at 0
    centred: bool = False  # v - m^2 stands in for v
    initial_square: float = 0.0


def _rule(name: OptimiserName, epsilon: float) -> Rule:
    return {
        "adam": Rule(0.9, 0.999, outer_epsilon=epsilon, adam=True),
        "rmsprop": Rule(0.0, 0.99, outer_epsilon=epsilon),
        "rmsprop_tf": Rule(0.0, 0.99, inner_epsilon=epsilon, initial_square=1.0),
        "rmsprop_deepmind": Rule(0.95, 0.95, inner_epsilon=epsilon, centred=True),
    }[name]


class Optimiser:
    def __init__(
        self,
        module: torch.nn.Module,
        name: OptimiserName,
        epsilon: float,
        learning_rate: Tensor,
        max_gradient_norm: Tensor,
        backend: Backend,
    ) -> None:
        """The rate and the limit are [runs, 1], and are read at each step."""
        self._names, self._parameters = zip(*(p for p in module.named_parameters() if p[1].requires_grad), strict=True)
        self._rule, self._learning_rate, self._max_norm = _rule(name, epsilon), learning_rate, max_gradient_norm
        self._weights = [parameter.detach().view(len(learning_rate), -1) for parameter in self._parameters]
        self._means = [torch.zeros_like(weights) for weights in self._weights]
        self._squares = [torch.full_like(weights, self._rule.initial_square) for weights in self._weights]
        self._updates = torch.zeros_like(learning_rate, dtype=torch.float64)
        self._kernels, self._backend = backend.kernels, backend
        self._view_as_arrays()

    def _view_as_arrays(self) -> None:
        if self._kernels:
            tensors = zip(self._weights, self._means, self._squares, strict=True)
            self._arrays = [(weights.numpy(), means.numpy(), squares.numpy()) for weights, means, squares in tensors]
            per_run = (tensor.numpy() for tensor in (self._max_norm, self._learning_rate, self._updates))
            self._common_arrays = *per_run, np.array(self._rule, np.float64)

    def redirect(self, weights: State, state: State) -> None:
        """From now on, apply the module's gradients to these weights of the same shape, and keep this state."""
        self._weights = [weights[name].view(len(self._updates), -1) for name in self._names]
        self._means, self._squares = ([state[f"{kind}.{name}"] for name in self._names] for kind in ("mean", "square"))
        self._updates = state["updates"]
        self._view_as_arrays()

    @property
    def state(self) -> State:
        means = {f"mean.{name}": mean for name, mean in zip(self._names, self._means, strict=True)}
        squares = {f"square.{name}": square for name, square in zip(self._names, self._squares, strict=True)}
        return {"updates": self._updates, **means, **squares}

    def minimise(self, loss: Tensor) -> Tensor:
        """Take one step down each run's mean of loss [runs, batch]. Returns the gradient's norm before clipping."""
        shares = torch.full_like(loss, 1 / loss.shape[1])
        gradients = torch.autograd.grad(loss, self._parameters, shares, materialize_grads=True)
        return self._kernel_step(gradients) if self._kernels else self._plain_step(gradients)

    def _plain_step(self, gradients: tuple[Tensor, ...]) -> Tensor:
        rule, flat = self._rule, [gradient.reshape(len(self._updates), -1) for gradient in gradients]
        norm = torch.stack([gradient.norm(dim=1) for gradient in flat], 1).norm(dim=1, keepdim=True)
        shrink = (self._max_norm / (norm + 1e-6)).clamp(max=1)
        self._updates += 1
        rate = self._learning_rate / (1 - rule.mean_decay**self._updates).float() if rule.adam else self._learning_rate
        bias = (1 - rule.square_decay**self._updates).float() if rule.adam else 1.0
        for weights, gradient, mean, square in zip(self._weights, flat, self._means, self._squares, strict=True):
            gradient = gradient * shrink
            square.lerp_(gradient * gradient, 1 - rule.square_decay)
            if rule.adam or rule.centred:
                mean.lerp_(gradient, 1 - rule.mean_decay)
            variance = square - mean * mean if rule.centred else square / bias
            scale = variance.add_(rule.inner_epsilon).sqrt_().add_(rule.outer_epsilon)
            weights.addcdiv_((mean if rule.adam else gradient) * rate, scale, value=-1)
        return norm.squeeze(1)

    def _kernel_step(self, gradients: tuple[Tensor, ...]) -> Tensor:
        norm = np.empty(len(self._updates), np.float32)
        taped(self._descend, [gradient.contiguous().numpy().reshape(len(norm), -1) for gradient in gradients], norm)
        torch.autograd.graph.increment_version(self._parameters)  # torch cannot see a kernel's writes
        return torch.from_numpy(norm)

    def _descend(self, flat: list[np.ndarray], norm: np.ndarray) -> None:
        max_norm, learning_rate, updates, rule = self._common_arrays
        updates += 1
        squared_norm = np.zeros(len(updates), np.float32)
        for gradient in flat:
            kernels.add_squares(gradient, squared_norm)
        for gradient, (weights, means, squares) in zip(flat, self._arrays, strict=True):
            parts = self._backend.kernel_threads if weights.shape[1] >= _WORTH_SHARING else 1
            step = self._backend.in_parts(kernels.step, parts)
            step(weights, gradient, means, squares, squared_norm, max_norm, learning_rate, updates, rule, parts)
        np.sqrt(squared_norm, norm)
