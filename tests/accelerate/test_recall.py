"""A forward pass that is spared must give what it would have computed."""

import itertools

import pytest
import torch

from rlsweep.accelerate import new_backend, recall
from rlsweep.accelerate.kernels import sparse
from rlsweep.nn.convolutions import Convolutions
from rlsweep.nn.dense import Dense
from rlsweep.nn.initial_weights import initial_layer
from rlsweep.streams import Streams


def dense(runs=2, bf16=False):
    streams, backend = Streams(range(runs), "test"), new_backend(bf16=bf16)
    layers = [initial_layer(streams, *pair, gain=None) for pair in itertools.pairwise([6, 128, 130, 1])]
    return backend.fuse(Dense(layers, "relu", backend)), lambda rows: torch.from_numpy(streams.normal(rows, 6))


def convolutions():
    if not sparse.PAYS:
        pytest.skip("with AVX-512 they run on oneDNN")
    streams, backend = Streams([0], "test"), new_backend()
    network = Convolutions((1, 36, 36), (4, 4, 4), 8, lambda *pair: initial_layer(streams, *pair, 1.0), backend)
    return backend.fuse(network), lambda rows: torch.from_numpy(streams.integers(256, rows, 1, 36, 36)).byte()


def results(network, x):
    out = network(x)
    return out.detach(), *torch.autograd.grad(out.square().sum(), list(network.parameters()))


def shift_one_weight(network):
    next(network.parameters()).data.view(-1)[3] += 1


def act_and_learn(make, rows, between=None):
    """Also says whether the results were recalled, by counting the passes that computed them."""
    (network, inputs), (twin, _), computed = make(), make(), []
    results(network, inputs(3 * rows))
    steps = [inputs(rows) for _ in range(3)]
    for index, x in enumerate([*steps, inputs(rows)]):  # the last is for a rollout's final value
        with torch.no_grad():
            network(x)
        if between:
            between(index, network, steps)
    twin.load_state_dict(network.state_dict())
    expected, learn = results(twin, torch.cat(steps, 1)), recall.Recall.learn
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recall.Recall, "learn", lambda *given: learn(*given[:3], lambda: computed.append([given[3]()])))
        torch.testing.assert_close(results(network, torch.cat(steps, 1)), expected, rtol=0, atol=0)
    return not computed


NETWORKS = pytest.mark.parametrize("make", [dense, convolutions])


@NETWORKS
def test_what_acting_computed_is_used_again(make):
    assert act_and_learn(make, 4)


@pytest.mark.parametrize(("bf16", "rows"), list(itertools.product([False, True], [1, 2, 3, 8, 16, 17])))
def test_small_batches_that_round_otherwise_change_no_bit(bf16, rows):
    act_and_learn(lambda: dense(1, bf16), rows)


@NETWORKS
@pytest.mark.parametrize("when", range(4))
def test_a_changed_weight_is_noticed(make, when):
    assert not act_and_learn(make, 4, lambda index, network, _: index == when and shift_one_weight(network))


@NETWORKS
def test_weights_that_differed_for_one_step_are_noticed(make):
    before = {}

    def perturb(index, network, _):
        if index == 0:
            before.update({name: values.clone() for name, values in network.state_dict().items()})
            shift_one_weight(network)
        elif index == 1:
            network.load_state_dict(before)

    assert not act_and_learn(make, 4, perturb)


@NETWORKS
@pytest.mark.parametrize("change", [list.reverse, list.pop, lambda steps: steps[1].view(-1)[-1:].add_(1)])
def test_other_inputs_are_noticed(make, change):
    assert not act_and_learn(make, 4, lambda index, _, steps: index == 3 and change(steps))
