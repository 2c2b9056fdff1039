import re

import pytest

import commands
import toy_envs
from jobs import job
from rlsweep.checks import agent, environment, trainer

CHECKS = [
    environment.alone_against_grouped,
    trainer.alone_against_grouped,
    trainer.fast_against_plain,
    trainer.resumed_against_straight,
    agent.loaded_against_trained,
    agent.exported_against_loaded,
]


def own(name):
    return "algorithm=a2c", "preset=none", f"algorithm._target_=users_trainers.{name}"


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: f"{check.__module__}.{check.__name__}")
def test_sound_parts_pass(check):
    one = job(*own("Sound"), "network.module=users_trainers.Encoder", *toy_envs.overrides("Match", actions="box"))
    assert check(one) == ("ok", "")


@pytest.mark.parametrize(
    ("check", "overrides", "advice"),
    [
        (trainer.alone_against_grouped, own("AveragesOverRuns"), "reduce with .mean(1, keepdim=True)"),
        (trainer.fast_against_plain, ("network.module=users_trainers.CountsInItsClass",), "differs each time"),
        (trainer.resumed_against_straight, own("ForgetsItsBaseline"), "A restart loses self.baseline"),
        (trainer.resumed_against_straight, own("DrawsGlobally"), "group.streams"),
        (agent.loaded_against_trained, ("network.module=users_trainers.HidesAProjection",), "parameters or buffers"),
    ],
)
def test_a_mistake_fails_with_what_to_change(check, overrides, advice):
    status, remark = check(job(*overrides))
    assert status == "FAILED"
    assert advice in remark


@pytest.mark.slow
def test_the_command_names_the_check_that_fails_and_leaves_nothing_behind(tmp_path):
    output = commands.run(tmp_path, "check", *own("ForgetsItsBaseline"), status=1)
    assert re.findall(r"^FAILED +(.*)", output, re.MULTILINE) == ["trainer: resumed against straight"]
    assert len(re.findall(r"^ok ", output, re.MULTILINE)) == len(CHECKS) - 1
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments", ["algorithm=td3 environment=pendulum", "algorithm=dqn network.residual=true", "algorithm=ga"]
)
def test_the_command_passes_what_is_built_in(arguments, tmp_path):
    assert "FAILED" not in commands.run(tmp_path, "check", *arguments.split())
