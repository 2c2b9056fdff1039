"""The compiled path against plain torch."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rlsweep.accelerate import new_backend
from rlsweep.accelerate.kernels import dense, matmul, optimiser, sparse
from rlsweep.accelerate.kernels.activations import LINEAR, RELU
from rlsweep.accelerate.threads import in_parts
from rlsweep.nn import Optimiser
from rlsweep.nn.dense import Dense
from rlsweep.nn.distributions import Categorical
from rlsweep.nn.initial_weights import initial_layer
from rlsweep.streams import Streams

BACKENDS = new_backend(tuned=True), new_backend(tuned=False)


def fused_dense(layers, activation, backend):
    stack = backend.fuse(Dense(layers, activation, backend))
    assert (type(stack) is Dense) != backend.tuned
    return stack


def fused_optimiser(*arguments):
    *arguments, backend = arguments
    fused = backend.fuse(Optimiser(*arguments))
    assert (type(fused) is Optimiser) != backend.tuned
    return fused


properties = settings(deadline=None, derandomize=True, max_examples=60)


@properties
@given(
    st.lists(st.integers(1, 140), min_size=2, max_size=5),
    st.integers(1, 3),
    st.integers(1, 37),
    st.sampled_from(["tanh", "relu", "selu"]),
)
@example([4, 64, 64, 2], 2, 256, "tanh")
@example([64, 1, 128], 1, 1, "relu")
@example([70, 300, 290, 3], 1, 67, "tanh")
def test_dense_stack_and_its_gradients(sizes, runs, batch, activation):
    streams = Streams(range(runs), "test")
    layers = [initial_layer(streams, *pair, gain=None) for pair in itertools.pairwise(sizes)]
    x = torch.from_numpy(streams.normal(batch, sizes[0])).requires_grad_()
    direction = torch.from_numpy(streams.normal(batch, sizes[-1]))
    results = []
    for backend in BACKENDS:
        stack = fused_dense(layers, activation, backend)
        out = stack(x)
        with torch.no_grad():
            assert torch.equal(stack(x.detach()), out)
        results.append((out, *torch.autograd.grad((out * direction).sum(), (x, stack.weights))))
    torch.testing.assert_close(*results, rtol=1e-4, atol=2e-5)


@pytest.mark.slow
@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize(("sizes", "batch"), [([23, 256, 256, 1], 256), ([286, 512, 130, 77], 102)])
@pytest.mark.parametrize("threads", [2, 3, 4])
def test_threads_change_no_bit_and_leave_torchs_alone(sizes, batch, bf16, threads):
    streams = Streams([0, 1], "test")
    layers = [initial_layer(streams, *pair, gain=None) for pair in itertools.pairwise(sizes)]
    x = torch.from_numpy(streams.normal(batch, sizes[0])).requires_grad_()
    results = []
    for backend in new_backend(bf16=bf16), new_backend(bf16=bf16, threads=threads):
        stack, ones = fused_dense(layers, "relu", backend), torch.ones(2, 1)
        (by_x,) = torch.autograd.grad(stack(x).square().sum(), x)
        fused_optimiser(stack, "adam", 1e-8, ones / 1000, ones, backend).minimise(stack(x).square().sum(2))
        with torch.no_grad():
            results.append((by_x, stack.weights, stack(x.detach())))
    torch.testing.assert_close(*results, rtol=0, atol=0)
    assert all(in_parts(kernel, 2).signatures for kernel in (dense.forward, dense.backward, optimiser.step))
    assert torch.get_num_threads() == 1


@properties
@given(st.tuples(*[st.integers(1, 300)] * 3), st.floats(0, 0.7), st.booleans(), st.sampled_from([LINEAR, RELU]))
def test_skipping_zeros_changes_no_bit(sizes, density, flipped, activation):
    (rows, depth, columns), streams = sizes, Streams([0], "test")
    a, b, bias = (streams.normal(*shape)[0] for shape in ((rows, depth), (depth, columns), (1, columns)))
    ends, (skipping, whole) = (bias, activation, bias[:0]), np.empty((2, rows, columns), np.float32)
    zeros = streams.uniform(rows, depth)[0] > density
    sparse.multiply(a * ~zeros, b.T.copy() if flipped else b, flipped, ends, 0, columns, skipping)
    too_small_to_count = np.where(zeros, np.float32(1e-30), a)
    matmul.multiply_in_parts(too_small_to_count, b, matmul.AB, ends, whole, 1)
    assert np.array_equal(skipping, whole)


def test_gradients_where_most_units_have_died():
    streams, results = Streams([0], "test"), []
    layers = [initial_layer(streams, *pair, gain=None) for pair in itertools.pairwise([5, 150, 90, 3])]
    layers[1][:, -1, 10:] = -100
    x = torch.from_numpy(streams.normal(70, 5))
    for backend in BACKENDS:
        stack = fused_dense(layers, "relu", backend)
        results.append(torch.autograd.grad(stack(x).square().sum(), stack.weights))
    torch.testing.assert_close(*results, rtol=1e-4, atol=2e-5)


def test_tanh_is_exact_to_float32_and_passes_nan_on():
    identity = torch.tensor([[[1.0], [0.0]]])
    x = torch.cat([torch.linspace(-12, 12, 20_001), torch.tensor([1e-20, torch.inf, -torch.inf, torch.nan])])
    with torch.no_grad():
        out = fused_dense([identity, identity], "tanh", BACKENDS[0])(x.view(1, -1, 1))
    torch.testing.assert_close(out.flatten(), x.tanh(), rtol=1e-6, atol=0, equal_nan=True)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("activation", "x"), [("tanh", 10), ("tanh", -1e30), ("selu", -200), ("relu", -1)])
def test_adam_leaves_the_weights_of_a_saturated_unit_alone(activation, x, backend):
    identity, one = torch.tensor([[[1.0], [0.0]]]), torch.ones(1, 1)
    stack = fused_dense([identity, identity], activation, backend)
    fused_optimiser(stack, "adam", 1e-11, one / 10, one, backend).minimise(stack(x * one[None]).sum(2))
    assert [part.item() for part in stack.layers()[0]] == [1, 0]
    assert stack.layers()[1][1].item() == pytest.approx(-0.1)


@properties
@given(st.integers(1, 20), st.integers(1, 70), st.sampled_from([0.01, 1, 100]))
def test_categorical(choices, batch, scale):
    streams = Streams([0, 1], "test")
    logits = torch.from_numpy(scale * streams.normal(batch, choices)).requires_grad_()
    noise = torch.from_numpy(Categorical(choices).noise(streams, batch))
    weights = torch.from_numpy(streams.normal(2, batch))
    results = []
    for backend in BACKENDS:
        distribution = backend.fuse(Categorical(choices))
        action = distribution.sample(logits.detach(), noise)
        log_prob, entropy = distribution.score(logits, action)
        (gradient,) = torch.autograd.grad((log_prob * weights[:, 0] + entropy * weights[:, 1]).sum(), logits)
        results.append((action, log_prob, entropy, gradient))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-5)


class InsideTheRoot(torch.optim.Optimizer):
    """RMSprop as TensorFlow and DeepMind define it, written out."""

    def __init__(self, parameters, rate, decay, centred):
        super().__init__(parameters, {})
        self.rate, self.decay, self.centred = rate, decay, centred

    def step(self):
        for parameter in self.param_groups[0]["params"]:
            mean, square = self.state.get(parameter, (0, 0 if self.centred else 1))
            mean = self.decay * mean + (1 - self.decay) * parameter.grad
            square = self.decay * square + (1 - self.decay) * parameter.grad**2
            self.state[parameter] = mean, square
            parameter.data -= self.rate * parameter.grad / (square - self.centred * mean**2 + 1e-3).sqrt()


REFERENCES = {
    "adam": lambda parameters, rate: torch.optim.Adam(parameters, rate, eps=1e-3),
    "rmsprop": lambda parameters, rate: torch.optim.RMSprop(parameters, rate, eps=1e-3),
    "rmsprop_95": lambda parameters, rate: torch.optim.RMSprop(parameters, rate, 0.95, eps=1e-3),
    "rmsprop_tf": lambda parameters, rate: InsideTheRoot(parameters, rate, 0.99, centred=False),
    "rmsprop_deepmind": lambda parameters, rate: InsideTheRoot(parameters, rate, 0.95, centred=True),
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", REFERENCES)
def test_each_run_is_optimised_as_torch_would_alone(name, backend):
    streams, rates, limits = Streams([0, 1], "test"), [0.01, 0.003], [0.5, 1000.0]
    module = torch.nn.ParameterList([torch.from_numpy(streams.normal(*shape)) for shape in [(3, 50), (5,)]])
    alone = [[parameter[run].detach().clone().requires_grad_() for parameter in module] for run in range(2)]
    optimiser = fused_optimiser(
        module, name, 1e-3, torch.tensor(rates)[:, None], torch.tensor(limits)[:, None], backend
    )
    references = list(map(REFERENCES[name], alone, rates, strict=True))
    for _ in range(5):
        norms = optimiser.minimise(torch.cat([parameter.flatten(1).sin() for parameter in module], 1) * 155)
        for run, (parameters, reference) in enumerate(zip(alone, references, strict=True)):
            reference.zero_grad()
            sum(parameter.sin().sum() for parameter in parameters).backward()
            torch.testing.assert_close(norms[run], torch.nn.utils.clip_grad_norm_(parameters, limits[run]))
            reference.step()
            torch.testing.assert_close([parameter[run] for parameter in module], parameters)


def test_orthogonal_weights():
    for inputs, outputs in (3, 8), (8, 3):
        layer = initial_layer(Streams([0], "test"), inputs, outputs, gain=2.0)[0]
        np.testing.assert_allclose(torch.linalg.svdvals(layer[:-1]), 2, rtol=1e-5)
        assert not layer[-1].any()


@pytest.mark.parametrize(("sizes", "batch"), [([4, 256, 256, 2], 64), ([130, 198, 129, 128, 140], 18)])
def test_wide_layers_in_bf16_are_close_but_not_equal(sizes, batch):
    streams = Streams([0, 1], "test")
    layers = [initial_layer(streams, *pair, gain=None) for pair in itertools.pairwise(sizes)]
    x, results = torch.from_numpy(streams.normal(batch, sizes[0])).requires_grad_(), []
    for backend in new_backend(bf16=True), new_backend(tuned=False):
        stack = fused_dense(layers, "tanh", backend)
        results.append((stack(x), *torch.autograd.grad(stack(x).square().sum(), (x, stack.weights))))
    for rounded, exact in zip(*results, strict=True):
        assert 1e-5 < (rounded - exact).norm() / exact.norm() < 0.01


def test_threads_share_a_large_step_without_changing_it():
    results = []
    for threads in 1, 3:
        module = torch.nn.ParameterList([torch.from_numpy(Streams([0], "test").normal(600_001))])
        fused_optimiser(
            module, "adam", 1e-8, torch.ones(1, 1), torch.ones(1, 1), new_backend(threads=threads)
        ).minimise(module[0] ** 2)
        results.append(module[0])
    assert torch.equal(*results)
