"""Adam and four kinds of RMSprop, with a learning rate and a gradient limit for each run."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rlsweep.nn.gradients import backpropagate
from rlsweep.nn.settings import OptimiserName
from rlsweep.state import State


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
        "rmsprop_95": Rule(0.0, 0.95, outer_epsilon=epsilon),
        "rmsprop_tf": Rule(0.0, 0.99, inner_epsilon=epsilon, initial_square=1.0),
        "rmsprop_deepmind": Rule(0.95, 0.95, inner_epsilon=epsilon, centred=True),
    }[name]


class Optimiser:
    def __init__(
        self, module: torch.nn.Module, name: OptimiserName, epsilon: float, learning_rate: Tensor, max_norm: Tensor
    ) -> None:
        """The rate and the limit on the gradient's norm are [runs, 1], and are read at each step."""
        self._names, self._parameters = zip(*(p for p in module.named_parameters() if p[1].requires_grad), strict=True)
        self._rule, self._learning_rate, self._max_norm = _rule(name, epsilon), learning_rate, max_norm
        self._updates = torch.zeros_like(learning_rate, dtype=torch.float64)
        self._targets = self._parameters
        self._means = tuple(torch.zeros_like(weights) for weights in self._by_run(self._parameters))
        self._squares = tuple(torch.full_like(mean, self._rule.initial_square) for mean in self._means)

    def _by_run(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return [tensor.detach().view(len(self._updates), -1) for tensor in tensors]

    def redirect(self, weights: State, state: State) -> None:
        """From now on, apply the module's gradients to these weights of the same shape, and keep this state."""
        self._targets, self._updates = tuple(weights[name] for name in self._names), state["updates"]
        self._means = tuple(state[f"mean.{name}"] for name in self._names)
        self._squares = tuple(state[f"square.{name}"] for name in self._names)

    @property
    def state(self) -> State:
        means = {f"mean.{name}": mean for name, mean in zip(self._names, self._means, strict=True)}
        squares = {f"square.{name}": square for name, square in zip(self._names, self._squares, strict=True)}
        return {"updates": self._updates, **means, **squares}

    def minimise(self, loss: Tensor) -> Tensor:
        """Take one step down each run's mean of loss [runs, batch]. Returns the gradient's norm before clipping."""
        if loss.ndim != 2 or len(loss) != len(self._updates):
            raise ValueError(
                f"minimise takes each sample's loss, as [runs, batch], and got the shape {list(loss.shape)}. "
                "Leave the mean to it, or use .mean(1, keepdim=True)."
            )
        shares = torch.full_like(loss, 1 / loss.shape[1])
        slopes = [each.contiguous() for each in backpropagate(loss, self._parameters, shares)]
        return self._step(self._by_run(self._targets), self._by_run(slopes))

    def _step(self, all_weights: Sequence[Tensor], gradients: Sequence[Tensor]) -> Tensor:
        rule = self._rule
        norm = torch.stack([gradient.norm(dim=1) for gradient in gradients], 1).norm(dim=1, keepdim=True)
        shrink = (self._max_norm / (norm + 1e-6)).clamp(max=1)
        self._updates += 1
        rate = self._learning_rate / (1 - rule.mean_decay**self._updates).float() if rule.adam else self._learning_rate
        bias = (1 - rule.square_decay**self._updates).float() if rule.adam else 1.0
        for weights, gradient, mean, square in zip(all_weights, gradients, self._means, self._squares, strict=True):
            gradient = gradient * shrink
            square.lerp_(gradient * gradient, 1 - rule.square_decay)
            if rule.adam or rule.centred:
                mean.lerp_(gradient, 1 - rule.mean_decay)
            variance = square - mean * mean if rule.centred else square / bias
            scale = variance.add_(rule.inner_epsilon).sqrt_().add_(rule.outer_epsilon)
            weights.addcdiv_((mean if rule.adam else gradient) * rate, scale, value=-1)
        return norm.squeeze(1)
