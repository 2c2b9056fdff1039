import itertools
import subprocess
import sys

import numpy as np
import pytest
import torch

from rlsweep.nn import Backend, OnArrays, tape
from rlsweep.nn.tape import taped


def slopes(x, pair):
    x = x.detach().requires_grad_()
    scale, index = pair
    top = x.max(1).values  # two results
    picked = x.gather(1, index).sum(1) + torch.add(top, top, alpha=3)
    y = (1 - x.mT.contiguous().mT * scale).roll(1, 1).clamp(min=-0.5).relu_() / 3 + (index + 1)
    return {"slope": torch.autograd.grad(y.where(y >= 1.2, -y).sum() + picked.sum(), x)[0], "y": y, "none": y[:, :0]}


def test_a_replay_gives_the_same_bits_and_later_ones_leave_its_results_alone():
    generator, replayed, cases = torch.Generator().manual_seed(0), Backend().accelerate(slopes), []
    for rows in 2, 2, 5, 2, 5:
        x, scale = torch.randn(2, 3, rows, generator=generator).mT
        arguments = x, (scale[:, :1], torch.randint(3, (rows, 1), generator=generator))
        cases.append((replayed(*arguments), slopes(*arguments)))
    torch.testing.assert_close(*zip(*cases, strict=True), rtol=0, atol=0)


def test_a_replay_runs_the_kernels_once_and_none_of_the_python():
    total, entered = np.zeros(1), []

    def accumulate(x):
        entered.append(x)
        taped(np.add, total, (2 * x).numpy(), total)

    replayed = Backend().accelerate(accumulate)
    for value in 1.0, 10.0, 100.0:
        replayed(torch.tensor([value]))
    assert (total, len(entered)) == (222, 1)


def doubled_in_a_kernel(x):
    out = np.empty(x.shape, np.float32)
    taped(np.multiply, x.contiguous().numpy(), 2, out)
    return torch.from_numpy(out)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_one_accelerated_function_may_call_another(mode):
    inner = Backend().accelerate(lambda x: doubled_in_a_kernel(x[::2]))
    outer = Backend().accelerate(lambda x: doubled_in_a_kernel(inner(x)))
    for value in 1.0, 2.0, 3.0:
        with mode():
            assert outer(torch.full((4,), value)).tolist() == [4 * value] * 2
        assert inner(torch.full((4,), -value)).tolist() == [-2 * value] * 2


@pytest.mark.parametrize("tuned", [False, True])
def test_acting_on_arrays_gives_fresh_results_for_each_set_of_arguments(tuned):
    weight = torch.ones(1, requires_grad=True)
    act = OnArrays(lambda x, noise: (x * weight if noise is None else x + noise, None), Backend(tuned=tuned))
    cases = [(np.float32([x] * size), noise) for x in (1, 2, 3) for size in (1, 2) for noise in (None, np.float32([x]))]
    np.testing.assert_equal([act(*case) for case in cases], [[x if n is None else 2 * x, None] for x, n in cases])


def test_work_too_large_to_keep_is_done_afresh(monkeypatch):
    monkeypatch.setattr(tape, "_MOST_BYTES", 100)
    entered = []

    def work(x):
        entered.append(len(x))
        return doubled_in_a_kernel(x + 1)

    replayed = Backend().accelerate(work)
    for size, value in itertools.product([2, 20], [1.0, 2.0, 3.0]):
        assert replayed(torch.full((size,), value)).tolist() == [2 * value + 2] * size
    assert entered == [2, 20, 20, 20]


def test_a_branch_on_a_value_is_refused():
    with pytest.raises(TypeError, match="reads a tensor's value"):
        Backend().accelerate(lambda x: x if x.sum() > 0 else -x)(torch.ones(2))


def test_recording_does_not_import_the_compiler():
    code = "import sys, torch, rlsweep.nn; rlsweep.nn.Backend().accelerate(torch.exp)(torch.ones(1))"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch._dynamo' not in sys.modules"], check=True)
