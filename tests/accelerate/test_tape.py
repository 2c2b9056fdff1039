import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rlsweep.accelerate import new_backend, tape
from rlsweep.accelerate.tape import taped


def slopes(x, pair):
    x = x.detach().requires_grad_()
    scale, index = pair
    top = x.max(1).values  # two results
    picked = x.gather(1, index).sum(1) + torch.add(top, top, alpha=3)
    y = (1 - x.mT.contiguous().mT * scale).roll(1, 1).clamp(min=-0.5).relu_() / 3 + (index + 1)
    return {"slope": torch.autograd.grad(y.where(y >= 1.2, -y).sum() + picked.sum(), x)[0], "y": y, "none": y[:, :0]}


def test_a_replay_gives_the_same_bits_and_later_ones_leave_its_results_alone():
    generator, replayed, cases = torch.Generator().manual_seed(0), new_backend().accelerate(slopes), []
    for rows in [2, 2, 5, 2, 5] * 4:
        x, scale = torch.randn(2, 3, rows, generator=generator).mT
        arguments = x, (scale[:, :1], torch.randint(3, (rows, 1), generator=generator))
        cases.append((replayed(*arguments), slopes(*arguments)))
    torch.testing.assert_close(*zip(*cases, strict=True), rtol=0, atol=0)
    assert replayed.replays == 12


STEPS = [
    *(torch.add, torch.sub, torch.mul, torch.div, torch.minimum, torch.maximum),
    lambda x, y: -x,
    lambda x, y: 1 - x * 0.3,
    lambda x, y: x**2 / 3,
    lambda x, y: x.clamp(-0.5, 0.7),
    lambda x, y: x.clamp(-y.abs(), y.abs()),
    lambda x, y: torch.where(x > y, x, 2 * y),
    lambda x, y: x.clone().lerp_(y.expand_as(x), 0.25),
    lambda x, y: x.relu() + x.abs().sqrt(),
    lambda x, y: x[..., None].sum(-1) * x[:, :1].sum(1, keepdim=True) + x.sum(1, keepdim=True),
    lambda x, y: x.where((x > y).logical_or(y > 0), y),
    lambda x, y: x.flip(1)[:, :, :1] + x,
]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(STEPS), min_size=1, max_size=6), st.integers(1, 19), st.booleans(), st.integers(0, 99))
def test_any_chain_of_elementwise_work_and_its_gradient_replay_to_the_bit(steps, width, broadcast, seed):
    def chain(x, y):
        start = x = x.detach().requires_grad_()
        for step in steps:
            x = step(x, y)
        return x, torch.autograd.grad(x.sum(), start)[0]

    generator, replayed = torch.Generator().manual_seed(seed), new_backend().accelerate(chain)
    for _ in range(6):
        x, y = torch.randn(2, 2, 3, width, generator=generator).round(decimals=1)  # for ties and zeros
        y = y[:, :1, :1] if broadcast else y
        torch.testing.assert_close(replayed(x, y), chain(x, y), rtol=0, atol=0, equal_nan=True)
    assert replayed.replays


def test_a_replay_runs_the_kernels_once():
    total = torch.zeros(1)

    def accumulate(x):
        taped(torch.Tensor.add_, total, 2 * x)

    replayed = new_backend().accelerate(accumulate)
    for value in range(1, 11):
        replayed(torch.tensor([float(value)]))
    assert (total, replayed.replays) == (110, 6)


def _double(x, out):
    np.multiply(x.numpy(), 2, out.numpy())


def doubled_in_a_kernel(x):
    out = torch.empty(x.shape)
    taped(_double, x.contiguous(), out)
    return out


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_one_accelerated_function_may_call_another(mode):
    inner = new_backend().accelerate(lambda x: doubled_in_a_kernel(x[::2]))
    outer = new_backend().accelerate(lambda x: doubled_in_a_kernel(inner(x)))
    for value in map(float, range(7)):
        with mode():
            assert outer(torch.full((4,), value)).tolist() == [4 * value] * 2
        assert inner(torch.full((4,), -value)).tolist() == [-2 * value] * 2


@pytest.mark.parametrize("tuned", [False, True])
def test_acting_on_arrays_gives_fresh_results_for_each_set_of_arguments(tuned):
    weight = torch.ones(1, requires_grad=True)
    act = new_backend(tuned=tuned).on_arrays(lambda x, noise: (x * weight if noise is None else x + noise, None))
    cases = [(np.float32([x] * size), noise) for x in range(7) for size in (1, 2) for noise in (None, np.float32([x]))]
    np.testing.assert_equal([act(*case) for case in cases], [[x if n is None else 2 * x, None] for x, n in cases])


def test_work_too_large_to_keep_is_done_afresh(monkeypatch):
    monkeypatch.setattr(tape, "_MOST_BYTES", 100)
    replayed = new_backend().accelerate(lambda x: doubled_in_a_kernel(x + 1))
    for size, value in itertools.product([2, 20], map(float, range(7))):
        assert replayed(torch.full((size,), value)).tolist() == [2 * value + 2] * size
    assert replayed.replays == 3  # of the small one


@pytest.mark.slow
def test_training_imports_neither_the_compiler_nor_sympy():
    code = """
import sys, jobs
trainer = jobs.trainer_for(jobs.job("algorithm=a2c"))
jobs.train(trainer, 400)
assert trainer._update.replays and not {"torch._dynamo", "sympy"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1], check=True)
