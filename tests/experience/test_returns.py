import numpy as np
import pytest
import torch

import toy_envs
from jobs import job, trainer_for
from rlsweep.experience import Rollout, advantages, minibatches
from rlsweep.experience.reward_scaler import RewardScaler
from rlsweep.nn import Decisions
from rlsweep.streams import Streams


def test_gae_golden_values():
    # Step 1 is a time-out worth 8 beyond, step 2 terminates, and the rollout ends after step 4 with 2 to come.
    columns = [1, 2, 3, 4, 5], [1, 0, 0, 1, 0], [0, 8, 0, 0, 2]
    rollout = Rollout(None, *(torch.tensor(column).float().view(1, 5, 1).repeat(2, 1, 1) for column in columns))
    value = torch.tensor([[2.0, 4, 1, 2, 2]] * 2)
    result = advantages(rollout, value, gamma=torch.tensor([[0.5], [1.0]]), gae_lambda=torch.tensor([[0.5], [1.0]]))
    assert result.tolist() == [[1.5, 2, 2, 4, 4], [9, 6, 2, 9, 5]]


@pytest.mark.parametrize("truncates", [True, False])
def test_a_rollout_is_cut_at_each_ending_and_bootstraps_from_the_true_last_observation(truncates):
    settings = "algorithm.num_envs=1", "algorithm.rollout_steps=5", "algorithm.normalise_observations=false"
    trainer = trainer_for(job("algorithm=a2c", *toy_envs.overrides("Counter", truncates=truncates), *settings))
    rollout, episodes = trainer._learner.collector.collect()
    with torch.no_grad():
        after_three, after_two = trainer.policy.value(np.float32([[[3], [2]]]), None)[0][0].tolist()
    assert rollout.decisions.inputs.flatten().tolist() == [0, 1, 2, 0, 1]
    assert rollout.continues.flatten().tolist() == [1, 1, 0, 1, 0]
    assert rollout.bootstrap.flatten().tolist() == [0, 0, after_three if truncates else 0, 0, after_two]
    assert after_three != 0
    assert episodes[["score", "length"]].tolist() == [(3, 3)]


def test_rewards_are_scaled_by_the_spread_of_the_return():
    reward, ended = np.float32([[[1], [2], [4]]]), np.array([[[False], [True], [False]]])
    RewardScaler(np.float32([0.5]), copies=1, epsilon=1e-8).scale(reward, ended)
    np.testing.assert_allclose(reward.ravel(), [0, 2 / np.std([1, 2.5]), 4 / np.std([1, 2.5, 4])], rtol=1e-6)


def test_minibatches_cover_each_runs_samples_once_and_keep_columns_together():
    ids = torch.arange(20).view(2, 10)
    decisions = Decisions(ids[:, :, None] * 2, ids[:, :, None], None, None)
    batches = list(minibatches(4, Streams([0, 1], "test"), decisions, ids * 3))
    order = torch.cat([batch.action[:, :, 0] for batch, _ in batches], 1)
    assert [batch.action.shape[1] for batch, _ in batches] == [4, 4, 2]
    assert torch.equal(order.sort().values, ids)
    assert not torch.equal(order[0], order[1] - 10)
    for batch, (column,) in batches:
        assert torch.equal(batch.inputs, batch.action * 2)
        assert torch.equal(column, batch.action[:, :, 0] * 3)
