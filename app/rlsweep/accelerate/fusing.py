"""The pass that swaps a plain part for its fused form on a CPU, once the two have agreed on an example.

So an edit to the plain code takes effect: the kernel no longer agrees, and steps aside.
"""

import functools
from collections.abc import Callable, Hashable
from typing import Any, cast

import torch

from rlsweep.accelerate.fused import Fused, FusedCategorical, FusedDense, FusedOptimiser
from rlsweep.accelerate.fused_batch_norm import FusedBatchNorm
from rlsweep.accelerate.fused_convolutions import FusedConvolutions
from rlsweep.nn.backend import Backend
from rlsweep.nn.blocks import BatchNorm
from rlsweep.nn.convolutions import Convolutions
from rlsweep.nn.dense import Dense
from rlsweep.nn.distributions import Categorical
from rlsweep.nn.optimiser import Optimiser

# By exact type: a subclass may do anything.
_FORMS: dict[type, type[Fused]] = {
    Dense: FusedDense,
    BatchNorm: FusedBatchNorm,
    Categorical: FusedCategorical,
    Optimiser: FusedOptimiser,
    Convolutions: FusedConvolutions,
}


def fused(part: Any, backend: Backend, notify: Callable[[str], None]) -> Any:
    form = _FORMS.get(type(part))
    if form is None or not form.suits(part):
        return part
    if not agrees(cast(Hashable, form), form.variant(part)):
        notify(f"{type(part).__name__} runs as plain torch, as its kernel gives other results than its code")
        return part
    return form(part, backend)


@functools.cache
def agrees(form: Any, variant: Any) -> bool:
    with torch.inference_mode(False), torch.enable_grad():
        plain, fast = (form.example(variant, swap) for swap in (lambda part: part, lambda part: form(part, Backend())))
    return all(
        one.shape == other.shape and (one - other).float().norm() <= 1e-4 * one.float().norm()
        for one, other in zip(plain, fast, strict=True)
    )
