import dataclasses

import pytest
import torch

import toy_envs
from jobs import greedy_score, job, train, trainer_for
from rlsweep.accelerate import new_backend
from rlsweep.experience import minibatches
from rlsweep.nn.initial_weights import initial_layer
from rlsweep.nn.lstm import Lstm
from rlsweep.streams import Streams


def recall(algorithm, network):
    settings = ["rollout_steps=7", "num_envs=16", "optimiser=adam", "entropy_weight=0.01", "normalise_advantages=true"]
    settings += ["learning_rate=1e-3", *(["epochs=2", "batch_size=56"] if algorithm == "ppo" else [])]
    environment = toy_envs.overrides("Recall", pixels=network.startswith("cnn"))
    sizes = "network.memory=32", "network.hidden=[32]", "network.cnn_features=32"
    return job(
        f"algorithm={algorithm}", f"network={network}", *environment, *sizes, *(f"algorithm.{s}" for s in settings)
    )


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["a2c", "ppo"])
@pytest.mark.parametrize("network", ["lstm", "cnn_lstm", "mlp"])
def test_only_a_network_with_memory_can_recall(algorithm, network):
    def score(seed):
        trainer = trainer_for(dataclasses.replace(recall(algorithm, network), seed=seed))
        train(trainer, 12_000)
        return greedy_score(trainer, recall(algorithm, network), episodes=200)

    # About one seed in six settles on a constant answer.
    assert score(0) < 0.62 if network == "mlp" else any(score(seed) == 1 for seed in range(3))


def test_the_cell_is_torchs_lstm():
    streams = Streams([0], "test")
    from_input, from_output = initial_layer(streams, 3, 20, None), initial_layer(streams, 5, 20, None)
    reference, order = torch.nn.LSTM(3, 5), torch.arange(20).view(4, 5)[[0, 1, 3, 2]].flatten()
    for name, layer in ("ih", from_input), ("hh", from_output):
        getattr(reference, f"weight_{name}_l0").data = layer[0, :-1, order].T.contiguous()
        getattr(reference, f"bias_{name}_l0").data = layer[0, -1, order]
    x = torch.from_numpy(streams.normal(6 * 2, 3))
    outputs, memory = Lstm(from_input, from_output, new_backend())(x, torch.zeros(1, 2, 10), None)
    expected, final = reference(x.view(6, 2, 3))
    torch.testing.assert_close((outputs, memory), (expected.view(1, 12, 5), torch.cat(final, 2)))


def test_identical_episodes_are_scored_alike_in_acting_and_in_learning():
    settings = "algorithm.rollout_steps=5", "algorithm.num_envs=4", "algorithm.normalise_observations=false"
    trainer = trainer_for(job("network=lstm", *toy_envs.overrides("Counter", truncates=True), *settings))
    rollouts = [
        trainer._learner.collector.collect()[0] for _ in range(3)
    ]  # five episodes of 3 steps, cut across rollouts
    values = torch.cat([trainer.policy.score(rollout.decisions).value.view(5, 4) for rollout in rollouts]).view(5, 3, 4)
    torch.testing.assert_close(values, values[:1, :, :1].expand(5, 3, 4))
    assert len(values[0, :, 0].unique()) == 3
    timed_out = torch.cat([rollout.bootstrap[0] for rollout in rollouts])[2::3]
    torch.testing.assert_close(timed_out, timed_out[:1, :1].expand(5, 4))


def test_minibatches_keep_sequences_whole():
    trainer = trainer_for(recall("ppo", "lstm"))
    decisions = [trainer._learner.collector.collect()[0].decisions for _ in range(2)][-1]
    batches = list(minibatches(40, Streams([0], "test"), decisions, trainer.policy.score(decisions).value))
    assert [batch.memory.shape[1] for batch, _ in batches] == [5, 5, 5, 1]
    for batch, (value,) in batches:
        torch.testing.assert_close(trainer.policy.score(batch).value, value)
