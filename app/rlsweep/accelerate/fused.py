"""Dense layers, the categorical distribution and the optimiser's step, on the CPU's kernels."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlsweep.accelerate.kernels import categorical, dense, optimiser
from rlsweep.accelerate.kernels.activations import LINEAR, RELU, SELU, TANH
from rlsweep.accelerate.recall import Recall
from rlsweep.accelerate.tape import taped
from rlsweep.accelerate.threads import in_parts
from rlsweep.nn.backend import Backend
from rlsweep.nn.dense import BF16_WIDTH, Dense
from rlsweep.nn.distributions import Categorical
from rlsweep.nn.gradients import backpropagate
from rlsweep.nn.optimiser import Optimiser, Rule

Swap = Callable[[Any], Any]

_ACTIVATIONS = {"tanh": TANH, "relu": RELU, "selu": SELU}
_MOST_THREADS = 4
_MULTIPLICATIONS_FOR_A_THREAD = 2**20  # with fewer, handing over takes as long as the work
_WEIGHTS_FOR_A_THREAD = 2**15  # likewise, in the optimiser
_LARGEST_LAYER = 2**20 + 2**10  # weights; beyond about 1024 x 1024, a BLAS makes better use of the cache


class Fused:
    """Takes a plain part's place, and shares its tensors."""

    def __init__(self, plain: Any, backend: Backend) -> None:
        vars(self).update(vars(plain))

    @staticmethod
    def suits(plain: Any) -> bool:
        return True

    @staticmethod
    def variant(plain: Any) -> Any:
        """Those of its settings that choose between lines of code."""

    @staticmethod
    def example(variant: Any, swap: Swap) -> Sequence[Tensor]:
        """The results and gradients of a small plain part, in the form that `swap` gives it."""
        raise NotImplementedError


def spread(*shape: int) -> Tensor:
    """Values in [-1, 1] for an example, which take nothing from a random generator."""
    return torch.from_numpy(np.sin(np.arange(math.prod(shape)) ** 1.5).astype(np.float32)).view(shape)


def array_of(x: Tensor) -> np.ndarray:
    return x.detach().contiguous().numpy()


class FusedDense(Fused, Dense):
    def __init__(self, plain: Dense, backend: Backend) -> None:
        super().__init__(plain, backend)
        self.in_bf16 = self.is_wide and backend.bf16
        sizes = np.array([self.shapes[0][0], *(outputs for _, outputs in self.shapes)])
        codes = np.array([LINEAR, *map(_ACTIVATIONS.get, self.activations), LINEAR])
        rows = max(16, _MULTIPLICATIONS_FOR_A_THREAD / self.weights.shape[1])
        threads = min(backend.threads, _MOST_THREADS) if self.is_wide else 1
        recall = Recall() if self.is_wide else None
        self._kernel = _DenseKernel((sizes, codes, BF16_WIDTH if self.in_bf16 else 0), threads, rows, recall)

    @staticmethod
    def suits(plain: Dense) -> bool:
        small = all(inputs * outputs <= _LARGEST_LAYER for inputs, outputs in plain.shapes)
        return small and set(plain.activations) <= _ACTIVATIONS.keys()

    @staticmethod
    def variant(plain: Dense) -> str:
        return "selu" if "selu" in plain.activations else "relu"

    @staticmethod
    def example(variant: str, swap: Swap) -> Sequence[Tensor]:
        stack = swap(Dense([spread(2, 4, 5), spread(2, 6, 7), spread(2, 8, 2)], "tanh", Backend(), variant))
        out = stack(x := (5 * spread(2, 6, 3)).requires_grad_())
        return out.detach(), *backpropagate(out, (x, stack.weights), spread(2, 6, 2))

    def forward(self, x: Tensor) -> Tensor:
        weights = self.weights
        if x.dtype != torch.float32 or x.ndim != 3 or (len(x), x.shape[2]) != (len(weights), self.shapes[0][0]):
            return super().forward(x)  # which says what is wrong, where a kernel would read out of bounds
        if torch.is_grad_enabled():
            return _DenseFunction.apply(x, weights, self._kernel, super().forward)
        return self._kernel.forward(array_of(x), array_of(weights), learning=False)[0]


class _DenseKernel:
    __slots__ = "_layout", "_outputs", "_recall", "_rows_for_a_thread", "_threads", "_units"

    def __init__(
        self, layout: tuple[np.ndarray, np.ndarray, int], threads: int, rows_for_a_thread: float, recall: Recall | None
    ) -> None:
        self._layout, self._threads, self._rows_for_a_thread, self._recall = layout, threads, rows_for_a_thread, recall
        self._units, self._outputs = int(layout[0][1:-1].sum()), int(layout[0][-1])

    def _parts(self, batch: int) -> int:
        return max(1, min(self._threads, int(batch / self._rows_for_a_thread)))

    def forward(self, x: np.ndarray, weights: np.ndarray, learning: bool) -> tuple[Tensor, np.ndarray]:
        (runs, batch, _), parts, (sizes, _, bf16) = x.shape, self._parts(x.shape[1]), self._layout
        recall = self._recall if dense.rounds_like_larger(batch, bf16) else None
        out = torch.empty(runs, batch, self._outputs)
        hidden = torch.empty(runs if learning or recall else 0, batch * self._units).numpy()  # aligned
        compute = partial(in_parts(dense.forward, parts), x, weights, *self._layout)
        if recall is None:
            taped(compute, hidden, out.numpy(), parts)
            return out, hidden
        layers = np.split(hidden, batch * sizes[1:-2].cumsum(), 1)
        samples = x, out.numpy(), *(layer.reshape(runs, batch, -1) for layer in layers)
        whole, outputs_only = (partial(compute, kept, samples[1], parts) for kept in (hidden, hidden[:0]))
        if learning:
            taped(recall.learn, [weights], samples, whole)
        else:
            taped(recall.act, [weights], samples, whole, outputs_only)
        return out, hidden

    def backward(self, x: np.ndarray, weights: np.ndarray, *hidden_and_gradients: np.ndarray) -> None:
        parts = self._parts(x.shape[1])
        taped(in_parts(dense.backward, parts), x, weights, *self._layout, *hidden_and_gradients, parts)


class _DenseFunction(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weights: Tensor, kernel: _DenseKernel, plain: Any) -> Tensor:
        context.save_for_backward(x, weights)
        context.plain = plain
        context.kernel, context.arrays = kernel, (arrays := (array_of(x), array_of(weights)))
        out, context.hidden = kernel.forward(*arrays, learning=True)
        return out

    @staticmethod
    def backward(context: Any, by_out: Tensor) -> tuple[Tensor | None, ...]:
        (x, weights), (wants_x, wants_weights, *_) = context.saved_tensors, context.needs_input_grad
        if torch.is_grad_enabled():
            return differentiable(context, context.plain(x), by_out)
        by_x = torch.empty(len(x), x.shape[1] * wants_x, x.shape[2])
        by_weights = torch.empty(len(weights), weights.shape[1] * wants_weights)
        context.kernel.backward(*context.arrays, context.hidden, array_of(by_out), by_weights.numpy(), by_x.numpy())
        return by_x if wants_x else None, by_weights if wants_weights else None, None, None


def differentiable(context: Any, plain_outputs: Any, by_outputs: Any) -> tuple[Tensor | None, ...]:
    """For a backward pass that is itself to be differentiated, as in a gradient penalty. No kernel can be."""
    wanted = list(itertools.compress(context.saved_tensors, context.needs_input_grad))
    gradients = iter(torch.autograd.grad(plain_outputs, wanted, by_outputs, create_graph=True))
    return tuple(next(gradients) if needed else None for needed in context.needs_input_grad)


class FusedCategorical(Fused, Categorical):
    @staticmethod
    def example(variant: None, swap: Swap) -> Sequence[Tensor]:
        distribution, logits = swap(Categorical(3)), (4 * spread(2, 16, 3)).requires_grad_()
        action = distribution.sample(logits.detach(), spread(2, 16, 1) / 3 + 0.5)
        scores = torch.stack(distribution.score(logits, action))
        return action, scores.detach(), *backpropagate(scores, [logits], spread(2, 2, 16))

    def sample(self, logits: Tensor, noise: Tensor) -> Tensor:
        if not _fit(logits, noise, torch.float32):
            return super().sample(logits, noise)
        action = torch.empty(noise.shape, dtype=torch.int64)
        taped(categorical.sample, array_of(logits), array_of(noise), action.numpy())
        return action

    def score(self, logits: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        fit = _fit(logits, action, torch.int64)
        return _CategoricalFunction.apply(logits, action, super().score) if fit else super().score(logits, action)


def _fit(logits: Tensor, column: Tensor, dtype: torch.dtype) -> bool:
    return (logits.dtype, logits.ndim, column.dtype, column.shape) == (torch.float32, 3, dtype, (*logits.shape[:2], 1))


class _CategoricalFunction(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: Tensor, action: Tensor, plain: Any) -> tuple[Tensor, Tensor]:
        context.save_for_backward(logits, action)
        context.plain = plain
        log_prob, entropy = torch.empty(logits.shape[:2]), torch.empty(logits.shape[:2])
        context.slopes = np.empty((2, *logits.shape), np.float32)
        taped(categorical.score, array_of(logits), array_of(action), log_prob.numpy(), entropy.numpy(), context.slopes)
        return log_prob, entropy

    @staticmethod
    def backward(context: Any, by_log_prob: Tensor, by_entropy: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            return differentiable(context, context.plain(*context.saved_tensors), (by_log_prob, by_entropy))
        out = torch.empty(context.slopes.shape[1:])
        taped(categorical.backward, context.slopes, array_of(by_log_prob), array_of(by_entropy), out.numpy())
        return out, None, None


class FusedOptimiser(Fused, Optimiser):
    def __init__(self, plain: Optimiser, backend: Backend) -> None:
        super().__init__(plain, backend)
        self._threads = backend.threads

    @staticmethod
    def suits(plain: Optimiser) -> bool:
        return all(weights.dtype == torch.float32 for weights in plain._parameters)

    @staticmethod
    def variant(plain: Optimiser) -> Rule:
        return plain._rule

    @staticmethod
    def example(variant: Rule, swap: Swap) -> Sequence[Tensor]:
        module, start = torch.nn.ParameterList([spread(2, 5)]), spread(2, 5)
        plain = Optimiser(module, "adam", 1, torch.tensor([[0.3], [0.1]]), torch.tensor([[0.1], [9.0]]))
        plain._rule = variant
        norms = list(map(swap(plain).minimise, (module[0] * start * scale for scale in (1, -2))))
        return *norms, module[0].detach() - start

    def _step(self, all_weights: Sequence[Tensor], gradients: Sequence[Tensor]) -> Tensor:
        norm, updates = torch.empty(len(self._updates)), self._updates.numpy()
        common = norm.numpy(), self._max_norm.numpy(), self._learning_rate.numpy(), updates, np.array(self._rule, float)
        taped(optimiser.begin, updates, norm.numpy())
        for gradient in gradients:
            taped(optimiser.add_squares, gradient.numpy(), norm.numpy())
        for own in zip(all_weights, gradients, self._means, self._squares, strict=True):
            worthwhile = own[0].shape[1] // _WEIGHTS_FOR_A_THREAD
            parts = max(1, min(self._threads, worthwhile, max(_MOST_THREADS, worthwhile // 4)))
            taped(in_parts(optimiser.step, parts), *map(Tensor.numpy, own), *common, parts)
        taped(optimiser.take_roots, norm.numpy())
        torch.autograd.graph.increment_version(self._parameters)  # torch cannot see a kernel's writes
        return norm
