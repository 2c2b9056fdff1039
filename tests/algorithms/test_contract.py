"""What every trainer must do. An algorithm joins by having a file in conf/algorithm/."""

import dataclasses
import itertools
from pathlib import Path

import numpy as np
import pytest
import rlsweep_conf
import torch

import toy_envs
from jobs import assert_identical, evaluated, greedy_score, job, rows, train, trainer_for
from rlsweep.accelerate import TunedBackend
from rlsweep.errors import UsageError
from rlsweep.nn import ContinuousPolicy, QNetwork
from rlsweep.settings import per_run_names
from rlsweep.store import checkpoints
from rlsweep.training.evaluation import Evaluator

ALGORITHMS = sorted(path.stem for path in Path(rlsweep_conf.__file__).parent.glob("algorithm/*.yaml"))
ON_POLICY = ["normalise_observations=true", "normalise_rewards=true", "learning_rate_decay=linear"]
ON_POLICY += ["entropy_weight=0.01", "gae_lambda=0.9", "normalise_advantages=true", "num_envs=3", "rollout_steps=7"]
# Sizes that divide nothing, with every optional part switched on.
SMALL = {"a2c": ON_POLICY, "ppo": [*ON_POLICY, "batch_size=8", "epochs=2", "clip=0.002"]}
SMALL["dqn"] = ["num_envs=3", "rollout_steps=7", "updates=2", "batch_size=9", "replay_size=500", "warm_up_steps=50"]
SMALL["dqn"] += [
    "target_interval=101",
    "dueling=true",
    "held_out_states=5",
    "huber_delta=1",
    "exploration_fraction=0.1",
    "exploration_persistence=0.5",
]
SMALL["sac"] = ["num_envs=3", "rollout_steps=7", "updates=2", "batch_size=9", "replay_size=500", "warm_up_steps=50"]
SMALL["sac"] += ["normalise_observations=true"]
SMALL["td3"] = [*SMALL["sac"], "target_noise_clip=0.1"]
SMALL["xqc"] = [*SMALL["sac"], "critic_hidden=[24,24]", "atoms=21"]
SMALL["xqc"] += ["optimiser_epsilon=1e-4"]  # the gradient of a bias before BatchNorm is only rounding
SMALL["ga"] = [
    "population=5",
    "parents=3",
    "normalising_steps=20",
    "fitness_steps=30",
    "elite_steps=150",
    "elite_episodes=1",
]
SMALL["a3c"] = [*ON_POLICY, "workers=1"]  # one worker repeats exactly
SMALL["async_q"] = ["workers=1", "num_envs=3", "buffer_max=7", "buffer_min=2"]
ENVIRONMENTS = {
    "a3c": ["cartpole", "pendulum"],
    "async_q": ["cartpole"],
    "sac": ["pendulum", "hopper"],
    "td3": ["pendulum"],
    "xqc": ["pendulum"],
    "ga": ["cartpole", "hopper"],
    "a2c": ["cartpole", "pendulum"],
    "ppo": ["cartpole", "pendulum"],
    "dqn": ["cartpole"],
}
CASES = [
    (algorithm, f"environment={environment}") for algorithm in ALGORITHMS for environment in ENVIRONMENTS[algorithm]
]
CASES += [("a2c", "network=lstm"), ("ppo", "network=lstm"), ("ppo", "environment=economy")]
CASES += [("dqn", "environment=economy"), ("a2c", "environment=liftsim")]
STEPS = 700
CONTINUOUS = "sac", "td3", "xqc"


def small(algorithm, *overrides):
    settings = [f"algorithm.{setting}" for setting in SMALL[algorithm]]
    return job(
        f"algorithm={algorithm}", "preset=none", "total_steps=2000", "network.hidden=[64,64]", *settings, *overrides
    )


BATCHED = [algorithm for algorithm in ALGORITHMS if not small(algorithm).spreads_over_cores]
SLOW = ("a2c", "environment=liftsim"), ("ppo", "network=lstm"), ("ppo", "environment=economy")
SLOW += ("ga", "environment=hopper"), ("sac", "environment=hopper"), ("a3c", "environment=pendulum")
CASES = [pytest.param(*case, marks=[pytest.mark.slow] * (case in SLOW)) for case in CASES]
BATCHED_CASES = [case for case in CASES if case.values[0] in BATCHED]


def seeded(one, *seeds):
    return [dataclasses.replace(one, seed=seed) for seed in seeds]


def trained(*jobs, steps=STEPS, **backend):
    trainer = trainer_for(*jobs, **backend)
    train(trainer, steps)
    return trainer


@pytest.mark.parametrize(("algorithm", "case"), CASES)
def test_a_step_reports_its_work(algorithm, case):
    runs = 2 if algorithm in BATCHED else 1
    trainer = trainer_for(*seeded(small(algorithm, case), *range(runs)))
    outcomes = [trainer.step() for _ in range(40)]
    assert all(np.diff([0, *(outcome.steps for outcome in outcomes)]) > 0)
    if not case.endswith(("economy", "liftsim")):  # their episodes are long
        assert set(np.concatenate([outcome.episodes for outcome in outcomes])["run"]) == set(range(runs))
    assert outcomes[-1].metrics
    assert all(
        len(values) == runs and torch.as_tensor(values).isfinite().all() for values in outcomes[-1].metrics.values()
    )
    assert all(len(values) == runs for values in trainer.state.values())


@pytest.mark.parametrize(("algorithm", "case"), BATCHED_CASES)
def test_a_run_is_the_same_bit_for_bit_in_any_group(algorithm, case):
    jobs = seeded(small(algorithm, case), *range(5))
    together, pair = trained(*jobs), trained(jobs[4], jobs[1])
    assert_identical(rows(together.state, 4), rows(pair.state, 0))
    assert_identical(rows(together.state, 1), rows(trained(jobs[1]).state, 0))
    with pytest.raises(AssertionError):
        assert_identical(rows(together.policy.state, 0), rows(together.policy.state, 1))


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", BATCHED)
def test_each_per_run_setting_reaches_its_own_run_only(algorithm):
    base = small(algorithm, f"environment={ENVIRONMENTS[algorithm][-1]}", "algorithm.max_gradient_norm=0.01")
    names = sorted(per_run_names(type(base.algorithm)))
    changed = [{name: (getattr(base.algorithm, name) or 0) / 2 or -0.5} for name in names]
    jobs = [dataclasses.replace(base, algorithm=dataclasses.replace(base.algorithm, **change)) for change in changed]
    assert len({each.group_key for each in [base, *jobs]}) == 1
    together = trained(*jobs, base)
    for run, (name, each) in enumerate(zip(names, jobs, strict=True)):
        assert_identical(rows(together.state, run), rows(trained(each).state, 0))
        ours, unchanged = rows(together.policy.state, run), rows(together.policy.state, -1)
        assert any(not torch.equal(ours[key], unchanged[key]) for key in ours), f"{name} has no effect"


@pytest.mark.parametrize(("algorithm", "case"), BATCHED_CASES)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_tuned_path_agrees_with_plain_torch_in_any_group(algorithm, case, device):
    jobs = seeded(small(algorithm, case), 0, 1, 2)
    tuned, plain = trained(*jobs, steps=150, device=device), trained(jobs[1], steps=150, tuned=False)
    torch.testing.assert_close(rows(tuned.policy.state, 1), rows(plain.policy.state, 0), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("algorithm", "case"), BATCHED_CASES)
def test_graph_replay_changes_no_bit(algorithm, case, monkeypatch):
    jobs = seeded(small(algorithm, case), 0, 1)
    replayed = trained(*jobs, steps=300)
    monkeypatch.setattr(TunedBackend, "accelerate", lambda _, function: function)
    assert_identical(rows(replayed.state, 1), rows(trained(*jobs, steps=300).state, 1))


@pytest.mark.parametrize(("algorithm", "case"), CASES)
def test_a_saved_run_carries_on_exactly_in_another_group(algorithm, case, tmp_path):
    jobs = seeded(small(algorithm, case), *range(2 if algorithm in BATCHED else 1))
    original, restored = trained(*jobs), trainer_for(jobs[-1])
    checkpoints.save(tmp_path / "saved.pt", original.state, -1)
    checkpoints.restore(restored.state, 0, checkpoints.load(tmp_path / "saved.pt")["state"])
    assert train(original, 2 * STEPS).steps == train(restored, 2 * STEPS).steps
    assert_identical(rows(original.state, -1), rows(restored.state, 0))


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "case"), BATCHED_CASES)
def test_a_diverged_run_leaves_its_companions_alone(algorithm, case):
    sound = small(algorithm, case)
    wild = dataclasses.replace(sound, algorithm=dataclasses.replace(sound.algorithm, learning_rate=1e38))
    together = trained(wild, sound)
    assert not all(values.isfinite().all() for values in rows(together.policy.state, 0).values())
    assert_identical(rows(together.state, 1), rows(trained(sound).state, 0))


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_evaluation_changes_nothing_in_training(algorithm):
    one = small(algorithm, f"environment={ENVIRONMENTS[algorithm][0]}")
    interrupted = trained(one)
    assert np.isfinite(greedy_score(interrupted, one))
    train(interrupted, 2 * STEPS)
    assert_identical(rows(interrupted.state, 0), rows(trained(one, steps=2 * STEPS).state, 0))


def value_of_the_constant_state(trainer):
    policy, state = trainer.policy, torch.ones(1, 1, 1)
    if isinstance(policy, ContinuousPolicy):
        return torch.minimum(*trainer._critics(state, 0 * state)).item()
    with torch.no_grad():
        return (
            policy.values(state).max() if isinstance(policy, QNetwork) else policy.value(state.numpy(), None)[0]
        ).item()


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", sorted(set(ALGORITHMS) - {"ga", "xqc"}))  # its values are in test_xqc.py
@pytest.mark.parametrize("ends", [False, True])
def test_a_time_limit_is_not_an_ending(algorithm, ends):
    settings = ["gamma=0.9", "learning_rate=0.01", "num_envs=4", "normalise_observations=false"]
    if algorithm == "async_q":
        settings += ["consistency_weight=0"]
    else:
        settings += ["rollout_steps=5", "n_step=5" if algorithm in ("dqn", *CONTINUOUS) else "normalise_rewards=false"]
    settings += ["initial_temperature=1e-9"] * (algorithm == "sac") + ["tau=0.2", "exploration_persistence=0"] * (
        algorithm in CONTINUOUS
    )
    one = small(
        algorithm,
        *toy_envs.overrides("Constant", ends=ends, continuous=algorithm in CONTINUOUS),
        "total_steps=6000",
        *(f"algorithm.{s}" for s in settings),
    )
    value = value_of_the_constant_state(trained(one, steps=6000))
    assert 2 < value < 4 if ends else value == pytest.approx(10, abs=0.2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "actions"),
    [
        *itertools.product(["a2c", "ppo"], ["discrete", "multi", "binary", "box"]),
        ("a2c", "far"),
        ("ppo", "far"),
        ("ppo", "integers"),
        ("ppo", "nested"),
        ("a3c", "discrete"),
        ("async_q", "discrete"),
        ("dqn", "discrete"),
        ("sac", "box"),
        ("td3", "box"),
        ("xqc", "box"),
    ],
)
def test_it_learns_the_best_action_in_any_space(algorithm, actions):
    settings = ["algorithm.learning_rate=0.005"]
    settings += ["algorithm.warm_up_steps=1000", "algorithm.policy_delay=8", "algorithm.updates=8"] * (
        algorithm == "td3"
    )
    settings += ["algorithm.updates=8"] * (algorithm == "xqc")
    settings += ["algorithm.clip=0.2", "algorithm.num_envs=8", "algorithm.batch_size=28"] * (algorithm == "ppo")
    settings += ["algorithm.initial_temperature=0.05", "algorithm.learning_rate_decay=linear"] * (algorithm == "sac")
    settings += ["algorithm.initial_log_std=-1.5"] * (
        algorithm not in CONTINUOUS and actions == "box"
    )  # its bounds are wide
    one = small(algorithm, *toy_envs.overrides("Match", actions=actions), "total_steps=5000", *settings)
    trainer = trainer_for(one)
    assert greedy_score(trainer, one) < 0.75
    train(trainer, one.total_steps)
    assert greedy_score(trainer, one) > 0.85


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "network", "kwargs"),
    [
        *((algorithm, "auto", {}) for algorithm in ALGORITHMS if algorithm not in CONTINUOUS),
        *((algorithm, "lstm", {}) for algorithm in ("a2c", "a3c", "ppo")),
        *((algorithm, "auto", {"choices": 2}) for algorithm in ("ga", "ppo")),
        *((algorithm, "auto", {"pixels": True}) for algorithm in ("dqn", "ppo")),
    ],
)
@pytest.mark.parametrize("tuned", [True, False])
def test_no_masked_action_is_ever_taken(algorithm, network, kwargs, tuned):
    one = small(algorithm, f"network={network}", "network.cnn_features=8", *toy_envs.overrides("Masked", **kwargs))
    trainer = trainer_for(one, tuned=tuned)
    outcome = train(trainer, 300)
    assert not outcome.faults
    assert all(
        np.abs(torch.as_tensor(x).detach().numpy()).max() < 1e4
        for x in {**outcome.metrics, **outcome.diagnose()}.values()
    )
    for sample in False, True:
        evaluator = Evaluator(evaluated(one, sample_actions=sample), [0])
        assert evaluator.score(trainer.policy, 0).length.min() == 6
        assert not evaluator.envs.faults


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", sorted(set(ALGORITHMS) - {"ga"}))
def test_a_users_module_with_dropout_and_batch_statistics_trains_acts_alike_twice_and_is_saved(algorithm, tmp_path):
    one = small(algorithm, f"environment={ENVIRONMENTS[algorithm][0]}", "network.module=own_things.Encoder")
    start, original = rows(trainer_for(one).policy.state, 0), trained(one)
    changed = {
        name.rpartition(".")[2]
        for name, x in rows(original.policy.state, 0).items()
        if "own." in name and not x.equal(start[name])
    }
    assert {"weight", "running_mean"} <= changed
    assert greedy_score(original, one) == greedy_score(original, one)
    if algorithm in ("dqn", *CONTINUOUS):
        assert all(
            x.any() for name, x in original.state.items() if name.startswith("target") and "running_mean" in name
        )
    checkpoints.save(tmp_path / "saved.pt", original.state, 0)
    checkpoints.restore((restored := trainer_for(one)).state, 0, checkpoints.load(tmp_path / "saved.pt")["state"])
    train(original, 2 * STEPS), train(restored, 2 * STEPS)
    assert_identical(rows(original.state, 0), rows(restored.state, 0))


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", BATCHED)
@pytest.mark.parametrize(
    "network", ["module=own_things.Encoder", "normalisation=layer", "normalisation=batch residual=true"]
)
def test_any_network_gives_a_run_the_same_bits_in_a_group(algorithm, network):
    settings = (f"network.{setting}" for setting in network.split())
    jobs = seeded(small(algorithm, f"environment={ENVIRONMENTS[algorithm][0]}", *settings), 0, 1, 2)
    assert_identical(rows(trained(*jobs, steps=200).state, 1), rows(trained(jobs[1], steps=200).state, 0))


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("network", ["normalisation=layer", "normalisation=batch", "residual=true"])
def test_normalisation_and_residual_blocks_are_built_and_learned(algorithm, network):
    environment = f"environment={ENVIRONMENTS[algorithm][0]}"
    if (algorithm, network) == ("ga", "normalisation=batch"):
        with pytest.raises(UsageError, match="batch"):
            one = small(algorithm, environment, f"network.{network}")
            one.algorithm.check(one.spaces, one.network, one.total_steps)
        return
    trainer = trainer_for(small(algorithm, environment, f"network.{network}"))
    start = rows(trainer.policy.state, 0)
    train(trainer, 400)
    added = start.keys() - trainer_for(small(algorithm, environment, "network.normalisation=none")).policy.state.keys()
    assert added or algorithm == "ga"  # whose weights are one vector
    assert all(not x.equal(start[name]) for name, x in rows(trainer.policy.state, 0).items() if name in added)


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "case"), [*BATCHED_CASES, ("ppo", "network.module=own_things.Encoder")])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_nothing_built_in_is_left_to_plain_torch(algorithm, case, device):
    notices = []
    trained(*seeded(small(algorithm, case), 0, 1), steps=300, device=device, notify=notices.append)
    assert not notices
