import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import toy_envs
from jobs import job, train, trainer_for
from rlsweep.algorithms.xqc import expected, projected
from rlsweep.experience import ReturnUnit
from rlsweep.nn.dense import Dense

SMALL = "algorithm=xqc", "network.hidden=[16]", "algorithm.critic_hidden=[32]", "algorithm.batch_size=32"
SMALL += "algorithm.warm_up_steps=50", "total_steps=1500"
ATOMS = torch.linspace(-2, 2, 5)


def test_mass_is_shared_between_neighbours_and_kept_at_the_ends():
    masses, moved = torch.tensor([[[0.4, 0.1, 0.2, 0.2, 0.1]]]), torch.tensor([[[-9, -1, 0.25, 2, 7]]])
    torch.testing.assert_close(projected(masses, moved, 2), torch.tensor([[[0.4, 0.1, 0.15, 0.05, 0.3]]]))


@settings(max_examples=30, derandomize=True)
@given(st.lists(st.floats(-3, 3), min_size=5, max_size=5), st.floats(-1, 1), st.floats(0, 0.5))
def test_within_the_atoms_a_projection_keeps_the_mean(logits, reward, discount):
    masses = torch.tensor([[logits]]).softmax(2)
    after = projected(masses, (reward + discount * ATOMS)[None, None], 2)
    assert after.min() >= 0 and after.sum() == pytest.approx(1, abs=1e-6)
    assert expected(after, ATOMS) == pytest.approx(reward + discount * expected(masses, ATOMS), abs=1e-5)


def test_the_unit_lets_every_return_so_far_fit():
    unit = ReturnUnit(np.float32([0.5]), 1, limit=5)
    for reward, ended in [(0, False)] * 1000 + [(8, False), (8, True), (8, False)]:
        unit.add(np.float32([[reward]]), np.array([[ended]]))
    assert unit.value.item() == pytest.approx(12 / 5)


@pytest.mark.slow
@pytest.mark.parametrize("ends", [False, True])
def test_a_time_limit_is_not_an_ending_and_weights_keep_their_length(ends):
    rates = "algorithm.gamma=0.7", "algorithm.tau=0.2", "algorithm.learning_rate=0.01"
    plain = "algorithm.normalise_rewards=false", "algorithm.initial_temperature=1e-9"
    trainer = trainer_for(job(*SMALL, *rates, *plain, *toy_envs.overrides("Constant", ends=ends, continuous=True)))
    q = train(trainer, 1500).metrics["q"].mean().item()
    assert 1.5 < q < 2.7 if ends else q == pytest.approx(1 / 0.3, abs=0.15)
    for dense in (
        layer for layer in [*trainer.policy.modules(), *trainer._critics.modules()] if isinstance(layer, Dense)
    ):
        assert all(torch.allclose(weight.norm(dim=1), torch.ones(1)) for weight, _ in dense.layers())
