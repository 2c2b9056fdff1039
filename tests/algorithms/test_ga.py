import os
import signal

import numpy as np
import psutil
import pytest

import commands
import toy_envs
from jobs import assert_identical, greedy_score, job, rows, train, trainer_for
from rlsweep.algorithms.ga.fitness import ALL_PARENTS, NO_SEED
from rlsweep.algorithms.ga.population import founders, mutated
from rlsweep.store import checkpoints

SMALL = (
    "algorithm=ga",
    "preset=none",
    "algorithm.population=13",
    "algorithm.parents=4",
    "algorithm.normalising_steps=50",
)


def genome(lineage, parent):
    """A present parent's chain of seeds, oldest first, each with the scale of its mutation."""
    chain = []
    for genomes in reversed(list(lineage.since(0))):
        if genomes.seed[parent] != NO_SEED:
            chain.append((int(genomes.seed[parent]), genomes.scale))
        parent = genomes.parent[parent]
    return chain[::-1]


def ga(*overrides):
    return job(*SMALL, "network.hidden=[8]", "algorithm.final_mutation=0.01", "total_steps=1e5", *overrides)


def evolved(one, generations):
    trainer = trainer_for(one)
    return trainer, [trainer.step() for _ in range(generations)]


def test_a_genome_rebuilt_from_its_seeds_is_exactly_the_network_that_was_scored():
    one = ga("environment=hopper", "algorithm.fitness_steps=20", "algorithm.elite_steps=10")
    trainer, _ = evolved(one, 12)
    scored = trainer._fitness.own.parents
    for parent in range(4):
        (first, _), *mutations = genome(trainer.lineage, parent)
        weights = founders([first], one.network, one.spaces)
        for seed, scale in mutations:
            weights = mutated(weights, [seed], scale)
        assert len(mutations) > 1
        np.testing.assert_array_equal(weights[0], scored[parent])
    np.testing.assert_array_equal(trainer.policy.weights[0], scored[0])


@pytest.mark.parametrize(("share", "count"), [(0, 0), (0.01, 1), (0.5, 7), (1, 12)])
def test_that_share_of_the_children_start_from_the_mean_of_the_parents(share, count):
    trainer, _ = evolved(ga(f"algorithm.crossover={share}"), 3)
    scorer, children = trainer._fitness.own, trainer._breed()
    noise = mutated(np.zeros((13, scorer.parents.shape[1]), np.float32), children.seed.clip(0).tolist(), children.scale)
    starts = scorer.weights_of(children) - noise * (children.seed != NO_SEED)[:, None]
    crossed = np.isclose(starts, scorer.parents.mean(0), atol=1e-6).all(1)
    assert crossed.sum() == count and (crossed == (children.parent == ALL_PARENTS)).all()
    np.testing.assert_array_equal(starts[0], scorer.parents[0])


def test_a_late_generation_draws_no_more_mutations_than_an_early_one(monkeypatch):
    trainer, _ = evolved(ga(*toy_envs.overrides("Match")), 60)
    drawn = []
    monkeypatch.setattr(
        "rlsweep.algorithms.ga.fitness.mutated", lambda w, seeds, s: drawn.extend(seeds) or mutated(w, seeds, s)
    )
    trainer.step()
    assert 12 <= len(drawn) <= 12 + 3 * 3 + 4  # the children, the re-tests and the new parents


def test_luck_does_not_pick_parents_and_the_elite_keeps_no_lucky_score():
    _, outcomes = evolved(ga(*toy_envs.overrides("Lottery")), 200)
    assert max(outcome.metrics["parents_std"].item() for outcome in outcomes) < 1e-9
    assert abs(np.mean([outcome.metrics["elite_return"] for outcome in outcomes])) < 0.15


def test_only_steps_of_unfinished_episodes_are_taken_and_counted(monkeypatch):
    trainer = trainer_for(
        ga(*toy_envs.overrides("Counter", lengths="[1,40]"), "environment.isolation=none", "algorithm.fitness_steps=30")
    )
    taken, step = [], toy_envs.Counter.step
    monkeypatch.setattr(toy_envs.Counter, "step", lambda env, action: taken.append(1) or step(env, action))
    outcome = trainer.step()
    assert outcome.steps == len(taken) < 0.6 * (13 * 30 + 9 * 40)
    assert set(outcome.episodes["length"]) == {1, 40}  # whole episodes, not the cut trials


@pytest.mark.slow
@pytest.mark.parametrize("actions", ["discrete", "multi", "box"])
def test_it_learns_the_best_action_in_any_space(actions):
    one = ga(*toy_envs.overrides("Match", actions=actions, rounds=8), "algorithm.mutation=0.3", "total_steps=3e4")
    trainer = trainer_for(one)
    train(trainer, one.total_steps)
    assert greedy_score(trainer, one) > 0.85 * 8


def test_a_saved_run_carries_on_exactly(tmp_path):
    (original, _), restored = evolved(one := ga("algorithm.crossover=0.5"), 5), trainer_for(one)
    checkpoints.save(tmp_path / "saved.pt", original.state, 0)
    checkpoints.restore(restored.state, 0, checkpoints.load(tmp_path / "saved.pt")["state"])
    for _ in range(4):
        original.step(), restored.step()
    assert_identical(rows(original.state, 0), rows(restored.state, 0))


needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


@needs_two_cores
@pytest.mark.slow
def test_the_result_does_not_depend_on_the_number_of_workers(tmp_path):
    runs = []
    for cores in 1, 2:
        commands.run(
            tmp_path,
            *SMALL,
            "environment=hopper",
            "total_steps=4000",
            "evaluation.episodes=2",
            f"hardware.cores={cores}",
            "evaluation.times=1",
        )
        runs += commands.last_sweep(tmp_path).runs()
    assert commands.results(runs[0]) == commands.results(runs[1])
    assert_identical(*(checkpoints.load(run.resume_path(run.resume_step))["state"] for run in runs))
    assert {"train/parents_mean", "train/episode_return", "eval/return"} <= runs[0].metrics()[-1].keys()


@needs_two_cores
@pytest.mark.slow
def test_a_dead_worker_fails_the_run_with_its_cause(tmp_path):
    process = commands.start(tmp_path, *SMALL, "total_steps=1e12", "log_every=1000", "hardware.cores=2")
    commands.wait_for_metrics(tmp_path)
    family = psutil.Process(process.pid).children(recursive=True)
    max(family, key=lambda member: len(member.parents())).send_signal(signal.SIGKILL)
    assert "worker 1 failed: its process was killed by SIGKILL" in commands.finish(process, status=1)
