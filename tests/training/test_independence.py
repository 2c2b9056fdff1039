"""A run never depends on its companions, whatever a user's trainer or module does."""

import dataclasses
import re

import pytest

import commands
from commands import last_sweep, results
from jobs import job
from rlsweep.errors import UsageError
from rlsweep.nn import Backend
from rlsweep.training.building import group_of
from rlsweep.training.independence import find_coupling


def trainer(name):
    return "algorithm=a2c", "preset=none", f"algorithm._target_=users_trainers.{name}"


def test_a_setting_that_differs_between_runs_cannot_be_read_as_shared():
    first = job("algorithm=a2c")
    second = dataclasses.replace(first, algorithm=dataclasses.replace(first.algorithm, gamma=0.5))
    settings = group_of([first, second], Backend()).settings
    assert (settings.num_envs, settings.learning_rate) == (first.algorithm.num_envs, first.algorithm.learning_rate)
    assert isinstance(settings, type(first.algorithm))
    with pytest.raises(UsageError, match=re.escape('group.per_run("gamma")')):
        settings.gamma  # noqa: B018
    assert group_of([second, second], Backend()).settings.gamma == 0.5


@pytest.mark.parametrize(
    ("overrides", "advice"),
    [
        (trainer("ReadsSharedSettings"), r'group.per_run\("gamma"\)'),
        (trainer("ReadsTheFirstRun"), "depends on which runs are beside it"),
        (trainer("AveragesOverRuns"), r"users_trainers.py, line \d+, mean\(\) works across the run axis"),
        (trainer("DividesByTheGroup"), "depends on the size of its group"),
        (trainer("DrawsGlobally"), "group.streams"),
        (("network.module=users_trainers.CountsInItsClass",), "depends on"),
    ],
)
def test_coupled_runs_are_found_with_what_to_change(overrides, advice):
    assert re.search(advice, find_coupling(job(*overrides), {"gamma": 0.5}))


@pytest.mark.parametrize(
    "overrides",
    [
        trainer("Sound"),
        ("network.module=users_trainers.Encoder",),
        ("network.module=own_things.Encoder", "algorithm=dqn"),
        ("network.normalisation=batch", "algorithm=sac", "environment=pendulum"),
        ("algorithm=td3", "environment=pendulum"),
        ("environment=pong",),
    ],
)
@pytest.mark.slow
def test_independent_runs_pass(overrides):
    assert find_coupling(job(*overrides), {"gamma": 0.5}) is None


@pytest.mark.slow
@pytest.mark.parametrize(("name", "size"), [("Sound", "2"), ("AveragesOverRuns", "1"), ("ReadsSharedSettings", "1")])
def test_a_sweep_gives_each_run_what_it_gets_alone(name, size, tmp_path):
    arguments = *trainer(name), "total_steps=400", "hardware.cores=1", *commands.QUICK
    output = commands.run(tmp_path, "-m", *arguments, "algorithm.gamma=0.9,0.5")
    together = last_sweep(tmp_path).runs()[1]
    assert together.record().tags["group_size"] == size
    assert ("cannot train as a group" in output) == (size == "1")
    commands.run(tmp_path, *arguments, "algorithm.gamma=0.5")
    assert results(together) == results(last_sweep(tmp_path).runs()[0])
