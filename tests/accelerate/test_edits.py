"""Ordinary edits to an accelerated function, or to a layer, give what plain torch gives."""

import itertools
import math
import random
import time
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from jobs import assert_identical
from rlsweep.accelerate import fusing, new_backend
from rlsweep.nn import dense

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
CALLS, LATE = 40, 25
SCALE = 1.0


class Edits:
    """Each method is an update with an edit. `between` is what a trainer's `step` might do."""

    shared = 1.0

    def __init__(self, device):
        self.count = self.steps = 0
        self.weight, self.tensor_rate = torch.ones(3, device=device), torch.ones((), device=device)
        self.rates, self.history, self.array = {"now": 1.0}, [1.0], np.ones(1)
        self.nested, self.ticks = SimpleNamespace(inner=SimpleNamespace(rate=1.0)), itertools.count()
        self.generator, self.warm, self.helper = np.random.default_rng(0), False, torch.sin
        self.layer = torch.nn.LeakyReLU(0.1)
        self.late_weight = torch.ones(3, device=device)

    def between(self, call):
        global SCALE
        self.steps, late = call, call >= LATE
        self.tensor_rate.fill_(1 / (1 + call))
        self.rates["now"] = self.array[0] = self.nested.inner.rate = Edits.shared = SCALE = 2.0 if late else 1.0
        self.warm, self.helper, self.layer.negative_slope = late, torch.cos if late else torch.sin, 0.5 if late else 0.1
        if call == LATE:
            self.late_weight = 3 * self.late_weight
            self.history.append(5.0)

    def no_edit(self, x):
        return x * self.weight

    def a_tensor_changed_in_place(self, x):
        return x * self.tensor_rate

    def a_counter(self, x):
        self.count += 1
        return x / self.count

    def a_schedule(self, x):
        return x * math.cos(self.steps / CALLS)

    def every_tenth_call(self, x):
        self.count += 1
        return -x if self.count % 10 == 0 else x

    def a_late_branch(self, x):
        return x + 1 if self.warm else x

    def a_branch_on_a_value(self, x):
        return x if x.sum() > -LATE else -x

    def item(self, x):
        return x * x.mean().item()

    def numpy(self, x):
        return x * float(x.cpu().numpy().mean())

    def as_array(self, x):
        return x * float(np.asarray(x.cpu()).mean())

    def tolist(self, x):
        return x * x.tolist()[0]

    def a_mask(self, x):
        return x[x > -LATE / 2].sum()

    def a_dictionary(self, x):
        return x * self.rates["now"]

    def a_list(self, x):
        return x * self.history[-1]

    def a_list_that_it_fills(self, x):
        self.history.append(x)
        return x * len(self.history)

    def an_array(self, x):
        return x * float(self.array[0])

    def a_nested_attribute(self, x):
        return x * self.nested.inner.rate

    @property
    def rate(self):
        return self.rates["now"]

    def a_property(self, x):
        return x * self.rate

    def a_class_attribute(self, x):
        return x * self.shared

    def a_global(self, x):
        return x * SCALE

    def a_new_tensor(self, x):
        return x * self.late_weight

    def a_tensor_that_it_replaces(self, x):
        self.weight = 0.9 * self.weight + x
        return self.weight

    def another_function(self, x):
        return self.helper(x)

    def a_layers_setting(self, x):
        return self.layer(x)

    def an_iterator(self, x):
        return x * next(self.ticks)

    def a_numpy_generator(self, x):
        return x * self.generator.random()

    def global_numpy_chance(self, x):
        return x * np.random.rand()

    def global_python_chance(self, x):
        return x * random.random()

    def by_name(self, x):
        return x * getattr(self, "steps")  # noqa: B009

    def writing_to_an_argument(self, x):
        return x.mul_(2) + 1


CONTROLS = ["no_edit", "a_tensor_changed_in_place"]
EDITS = [name for name, x in vars(Edits).items() if callable(x) and name not in ("__init__", "between", *CONTROLS)]


def results_of(name, device, tuned):
    """Also the function and its notices."""
    random.seed(0), np.random.seed(0)
    edits, notices, results = Edits(device), [], []
    update = new_backend(device, tuned, notify=notices.append).accelerate(getattr(edits, name))
    for call in range(CALLS):
        edits.between(call)
        x = torch.tensor([1.0, -0.5, -1.0], device=device) * call - 0.6 * call / 3
        results.append((update(x).clone(), x))
    return results, update, notices


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", EDITS)
def test_an_edit_gives_what_plain_torch_gives(name, device):
    results, update, notices = results_of(name, device, tuned=True)
    assert_identical(results, results_of(name, device, tuned=False)[0])
    assert notices or update.replays > CALLS / 2  # it is fast, or says why not


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", CONTROLS)
def test_a_function_of_tensors_alone_is_replayed(name, device):
    results, update, notices = results_of(name, device, tuned=True)
    assert_identical(results, results_of(name, device, tuned=False)[0])
    assert (update.replays, notices) == (CALLS - 4, [])


def test_without_its_guards_a_replay_would_be_frozen(monkeypatch):
    monkeypatch.setattr("rlsweep.accelerate.guards.Guards.changed", lambda _: None)
    with pytest.raises(AssertionError):
        assert_identical(*(results_of("a_late_branch", "cpu", tuned)[0] for tuned in (True, False)))


def test_the_notice_names_what_to_change():
    (notice,) = results_of("a_counter", "cpu", tuned=True)[2]
    assert "Edits.a_counter runs as plain torch" in notice
    assert ".count keeps changing. Make it a tensor" in notice


def test_the_clock_and_printing_are_not_frozen(capsys):
    stamped = new_backend().accelerate(lambda x: x + time.perf_counter_ns() % 2**20)
    talking = new_backend().accelerate(lambda x: print("here") or x)
    assert len({stamped(talking(torch.zeros(1))).item() for _ in range(10)}) > 8
    assert capsys.readouterr().out.count("here") == 10


def layers(backend):
    generator = torch.Generator().manual_seed(0)
    weights = [torch.randn(2, 5, 16, generator=generator), torch.randn(2, 17, 1, generator=generator)]
    return backend.fuse(dense.Dense(weights, "tanh", backend)), torch.randn(2, 7, 4, generator=generator)


def test_an_edit_to_a_layer_sets_its_kernel_aside(monkeypatch):
    assert type(layers(new_backend())[0]) is not dense.Dense
    monkeypatch.setitem(dense.ACTIVATIONS, "tanh", torch.sin)
    monkeypatch.setattr(fusing, "agrees", fusing.agrees.__wrapped__)
    notices = []
    (edited, x), (plain, _) = layers(new_backend(notify=notices.append)), layers(new_backend(tuned=False))
    assert_identical(edited(x), plain(x))
    assert "Dense runs as plain torch" in notices[0]


def test_a_gradient_penalty_has_the_gradient_that_plain_torch_gives():
    def penalty_gradients(layer, x):
        (slope,) = torch.autograd.grad(layer(x.requires_grad_()).sum(), x, create_graph=True)
        return torch.autograd.grad((slope**2).sum(), list(layer.parameters()))

    tuned, plain = (penalty_gradients(*layers(new_backend(tuned=tuned))) for tuned in (True, False))
    torch.testing.assert_close(tuned, plain, rtol=1e-4, atol=1e-4)
