import dataclasses

from hypothesis import given, settings
from hypothesis import strategies as st

from jobs import job
from rlsweep.sweep.grouping import Run, form_groups


def runs(count, *overrides):
    return [Run(dataclasses.replace(job(*overrides), seed=seed), None) for seed in range(count)]


def sizes(all_runs, workers, largest=32):
    return [len(group) for group in form_groups(all_runs, workers, lambda job: largest)]


def test_rates_and_seeds_are_batched_and_sizes_are_not():
    assert sizes(runs(2) + runs(2, "algorithm.learning_rate=0.1", "algorithm.clip=0.3"), 1) == [4]
    assert sizes(runs(2) + runs(2, "algorithm.epochs=3") + runs(2, "network.hidden=[8]"), 1) == [2, 2, 2]


def test_groups_fill_the_cores_longest_first():
    assert sizes(runs(16), 2) == [8, 8]
    assert sizes(runs(3), 8) == [1, 1, 1]
    assert sizes(runs(96), 2) == [24] * 4
    assert sizes(runs(2) + runs(4, "total_steps=2e5"), 3) == [2, 2, 2]
    assert sizes(runs(4) + runs(4, "total_steps=1e6"), 2) == [2, 2, 4]
    assert form_groups(runs(2) + runs(2, "total_steps=1e6"), 2, lambda job: 32)[0][0].job.total_steps == 1e6


@settings(deadline=None, derandomize=True, max_examples=30)
@given(st.integers(1, 70), st.integers(0, 70), st.integers(1, 16), st.integers(1, 40))
def test_every_run_is_in_exactly_one_group_of_its_own_kind(first, second, workers, largest):
    all_runs = runs(first) + runs(second, "algorithm=a2c")
    groups = form_groups(all_runs, workers, lambda job: largest)
    assert sorted(id(run) for group in groups for run in group) == sorted(map(id, all_runs))
    assert all(len(group) <= largest and len({run.job.group_key for run in group}) == 1 for group in groups)
    assert len(groups) >= min(workers, len(all_runs))
