import itertools

import numpy as np
import pytest
import torch

import toy_envs
from jobs import job, rows, train, trainer_for
from rlsweep.algorithms.dqn import epsilon_at, huber, q_target
from rlsweep.streams import Streams


def dqn(*overrides, **settings):
    return job(
        "algorithm=dqn",
        "preset=none",
        "algorithm.normalise_observations=false",
        "algorithm.normalise_rewards=false",
        *overrides,
        *(f"algorithm.{key}={value}" for key, value in settings.items()),
    )


def test_targets_golden_values():
    reward, discount = torch.tensor([[1.0, 2]]), torch.tensor([[0.5, 0]])
    online, target = torch.tensor([[[9.0, 0], [0, 1]]]), torch.tensor([[[4.0, 6], [7, 8]]])
    assert q_target(reward, discount, target, target).tolist() == [[4, 2]]
    assert q_target(reward, discount, online, target).tolist() == [[3, 2]]


def test_huber_is_torchs():
    error = torch.linspace(-3, 3, 25, requires_grad=True)
    losses = (
        huber(error, torch.tensor([2.0])),
        torch.nn.functional.huber_loss(error, torch.zeros(25), delta=2, reduction="none"),
    )
    torch.testing.assert_close(*((loss, *torch.autograd.grad(loss.sum(), error)) for loss in losses))


def test_epsilon_falls_in_a_line_and_stays():
    final, fraction = np.array([0.1, 0.1]), np.array([0.5, 0.0])
    np.testing.assert_allclose([epsilon_at(done, final, fraction) for done in (0.25, 0.9)], [[0.55, 0.1], [0.1, 0.1]])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("double_q", "dueling", "n_step"), list(itertools.product([False, True], [False, True], [1, 3]))
)
def test_every_combination_of_switches_learns_the_true_values(double_q, dueling, n_step):
    switches = {"double_q": double_q, "dueling": dueling, "n_step": n_step}
    speed = {"warm_up_steps": 100, "target_interval": 100, "replay_size": 1000, "batch_size": 32, "learning_rate": 0.01}
    trainer = trainer_for(dqn(*toy_envs.overrides("Chain"), "total_steps=4000", gamma=0.8, **switches, **speed))
    train(trainer, 4000)
    values = trainer.policy.values(torch.eye(4)[None, :3])[0]
    np.testing.assert_allclose(values, [[0.1, 0.64], [0.1, 0.8], [0.1, 1]], atol=0.04)


def test_a_dueling_network_learns_nothing_of_advantages_where_one_action_is_allowed():
    policy = trainer_for(dqn("environment=economy", dueling=True)).policy
    inputs = torch.cat([torch.rand(1, 4, 12), torch.eye(6)[None, :4]], 2)
    policy(inputs).amax(2).sum().backward()
    advantages, value = (head.weights.grad for head in policy.tower.heads)
    assert not advantages.any() and value.any()


def test_warm_up_is_random_play_and_the_target_is_copied_on_crossing_its_interval():
    trainer = trainer_for(dqn(num_envs=3, rollout_steps=10, warm_up_steps=200, target_interval=501))
    target, copies, first_update = rows(trainer.state, 0)["target.tower.heads.0.weights"], [], None
    while (outcome := trainer.step()).steps < 1600:
        first_update = first_update or (outcome.metrics and outcome.steps)
        assert (outcome.diagnose()["epsilon"] == 1) == (outcome.steps < 200)
        before, target = target, rows(trainer.state, 0)["target.tower.heads.0.weights"]
        copies += [] if torch.equal(before, target) else [outcome.steps]
    assert (first_update, copies) == (210, [510, 1020, 1530])


def test_diagnostics_follow_the_same_held_out_states():
    trainer = trainer_for(dqn(*toy_envs.overrides("Constant"), warm_up_steps=0))
    shown = train(trainer, 200).diagnose()
    values = trainer.policy.values(torch.ones(1, 1, 1))
    assert shown["held_out_max_q"].mean() == pytest.approx(values.max().item())
    assert shown["held_out_min_q"].mean() == pytest.approx(values.min().item())
    assert shown["episode_return_average"] == pytest.approx(5)
    assert shown["loss_average"] > 0


def test_sampled_evaluation_is_epsilon_greedy():
    policy, observation = trainer_for(dqn(evaluation_epsilon=0.2)).policy, np.ones((1, 20_000, 4), np.float32)
    (greedy, _), (sampled, _) = policy.act(observation, None), policy.act(observation, None, Streams([0], "test"))
    assert greedy.std() == 0
    assert (sampled != greedy).mean() == pytest.approx(0.1, abs=0.01)
