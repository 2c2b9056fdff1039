import numpy as np
import pytest
import torch
from torch.nn import functional

from rlsweep.accelerate import new_backend
from rlsweep.accelerate.kernels import sparse
from rlsweep.nn import Optimiser
from rlsweep.nn.convolutions import Convolutions
from rlsweep.nn.initial_weights import initial_layer
from rlsweep.streams import Streams


def build(shape, runs=2, widths=(32, 64, 64), **backend):
    streams = Streams(range(runs), "test")
    backend = new_backend(**backend)
    network = backend.fuse(
        Convolutions(shape, widths, 32, lambda *sizes: initial_layer(streams, *sizes, None), backend)
    )
    assert (type(network) is not Convolutions) == (backend.tuned and backend.on_cpu)
    return network, torch.from_numpy(streams.integers(256, 5, *shape)).byte()


def nature_cnn(pixels, first, first_bias, second, second_bias, third, third_bias, weight, bias):
    """As the paper has it: 8x8 filters with stride 4 on pixels in [0, 1], then 4x4 with stride 2, then 3x3."""
    first = first.unflatten(3, (-1, 4, 4)).permute(0, 3, 1, 4, 2, 5).reshape(len(first), -1, 8, 8)
    x = functional.conv2d(pixels / (16 if pixels.dtype == torch.int8 else 255), first, first_bias, stride=4).relu()
    x = functional.conv2d(x, second.permute(0, 3, 1, 2), second_bias, stride=2).relu()
    x = functional.conv2d(x, third.permute(0, 3, 1, 2), third_bias).relu()
    return (x.permute(0, 2, 3, 1).flatten(1) @ weight + bias).relu()


@pytest.mark.parametrize("shape", [(4, 84, 84), (3, 39, 50), (1, 36, 36)])
@pytest.mark.parametrize(("bf16", "tolerance"), [(False, 1e-5), (True, 0.02)])
@pytest.mark.parametrize(
    ("device", "tuned"), [("cpu", True), ("cpu", False), pytest.param("cuda", True, marks=pytest.mark.gpu)]
)
def test_each_run_is_the_nature_cnn(shape, bf16, tolerance, device, tuned, monkeypatch):
    network, pixels = build(shape, runs=1 + shape[0] % 2, bf16=bf16, device=device, tuned=tuned)
    pixels = pixels.view(torch.int8) if shape[0] == 3 else pixels
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)  # as a worker does
    assert_is_the_nature_cnn(network, pixels, tolerance)


def assert_is_the_nature_cnn(network, pixels, tolerance):
    ours = network(pixels.to(network.weights[0].device)).cpu()
    weights = [values.cpu() for values in network.weights]
    theirs = torch.stack([nature_cnn(pixels[run], *(values[run] for values in weights)) for run in range(len(pixels))])
    assert (ours - theirs).norm() < tolerance * theirs.norm()
    gradients = [torch.autograd.grad(out.square().sum(), list(network.weights)) for out in (ours, theirs)]
    for own, reference in zip(*gradients, strict=True):
        assert (own - reference).norm() < 20 * tolerance * reference.norm()


@pytest.mark.parametrize("tuned", [True, False])
def test_acting_sees_each_change_of_the_weights(tuned):
    network, pixels = build((1, 36, 36), runs=1, bf16=True)
    optimiser = new_backend(tuned=tuned).fuse(
        Optimiser(network, "adam", 1e-8, torch.full((1, 1), 0.01), torch.ones(1, 1))
    )
    for _ in range(3):
        with torch.no_grad():
            acted = network(pixels)
        assert torch.equal(acted, network(pixels))
        optimiser.minimise(-network(pixels).flatten(1))
        assert not torch.equal(acted, network(pixels))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("shape", "widths"), [((4, 84, 84), (32, 64, 64)), ((2, 50, 61), (5, 70, 9))])
def test_pictures_that_share_their_scenery(shape, widths, threads, monkeypatch):
    monkeypatch.setattr(sparse, "PAYS", True)
    network, pixels = build(shape, 1, widths, threads=threads)
    pixels, chance = pixels[:, :1].repeat(1, 12, 1, 1, 1), np.random.default_rng(0)
    for picture in 1, 2, 5, 5, 8, 11:  # and some pictures are the same as the one before
        pixels[(0, picture, *chance.integers(shape))] += 100
    assert_is_the_nature_cnn(network, pixels, 1e-5)
    assert "Sparse" in str(network(pixels).grad_fn.next_functions)


@pytest.mark.parametrize("threads", [1, 3])
def test_images_of_floats_that_share_their_scenery(threads, monkeypatch):
    monkeypatch.setattr(sparse, "PAYS", True)
    network, pixels = build((3, 41, 50), 1, (5, 70, 9), threads=threads)
    images = (pixels[:, :1].repeat(1, 6, 1, 1, 1) - 100.0) / 50
    images[0, 2, 1, 17, 30] = images[0, 4, 0, 39, 0] = -7
    fast, plain = network(images), network(images.clone().requires_grad_())
    assert "Sparse" in str(fast.grad_fn.next_functions) and "Sparse" not in str(plain.grad_fn.next_functions)
    results = [[out, *torch.autograd.grad(out.square().sum(), list(network.weights))] for out in (fast, plain)]
    assert all((one - other).norm() <= 1e-5 * other.norm() for one, other in zip(*results, strict=True))
