"""What is typed is what trains."""

import json
import re
from pathlib import Path

import hydra
import pytest
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from hydra.types import RunMode
from hypothesis import given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf

import commands
import toy_envs
from commands import QUICK, last_sweep, summary
from jobs import job
from rlsweep import credentials
from rlsweep.config import arguments
from rlsweep.config.compose import plan_single_run
from rlsweep.config.notes import preset_notes
from rlsweep.config.planner import plan_grid
from rlsweep.errors import UsageError

TINY = "total_steps=32", *QUICK
ECHO = *toy_envs.overrides("Echo"), "environment.isolation=none"


def planned(*lines, sweep=True):
    """As the command plans them, with -m or without."""
    arguments.typed_for_sweep.clear()
    given = arguments.arrange_for_hydra(["-m"] * sweep + list(lines), ())[sweep:]
    with hydra.initialize_config_module("rlsweep_conf", version_base="1.3"):
        loader = GlobalHydra.instance().config_loader()
        master = loader.load_configuration("config", given, RunMode.MULTIRUN if sweep else RunMode.RUN)
        if sweep:
            return plan_grid(master, [], arguments.typed_for_sweep, loader)
        own = OmegaConf.masked_copy(master, [key for key in master if key != "hydra"])
        return [plan_single_run(own, master.hydra, loader)]


VALUES = st.sampled_from(
    ["1", "'007'", '"1e3"', "'true'", "null", "[1,'2']", "{a:1}", "{b:'2'}", "{a:{c:3}}", "x", "'a,b'"]
)
KWARGS = st.builds(
    "{}environment.kwargs{}={}".format,
    st.sampled_from(["+", "++", ""]),
    st.sampled_from(["", ".a", ".b", ".a.c"]),
    VALUES,
)
OTHERS = st.sampled_from(
    ["~environment.kwargs.a", "algorithm.gamma=0.5", "++algorithm.gamma=0.7", "algorithm={gamma:0.6}", "name='12'"]
)


@pytest.mark.slow
@settings(deadline=None, derandomize=True, max_examples=25)
@given(st.lists(KWARGS | KWARGS | OTHERS, min_size=1, max_size=4))
def test_any_overrides_give_one_config_with_m_without_it_and_from_hydras_compose(lines):
    def outcome(plan):
        try:
            return repr(plan())
        except UsageError, HydraException, ValueError:
            return "refused"

    lines = [*ECHO, *lines]
    expected = outcome(lambda: job(*lines, "seed=1"))
    assert outcome(lambda: planned(*lines, "seed=1", sweep=False)[0].job) == expected
    assert outcome(lambda: planned(*lines, "seed=0,1")[1].job) == expected


def test_swept_values_keep_their_quotes_and_their_place():
    runs = planned(
        *ECHO, "+environment.kwargs={a:'1'},{a:2}", "+environment.kwargs={b:'007'}", "+environment.kwargs.c='3',4"
    )
    assert [run.job.environment.kwargs for run in runs] == [
        {"a": a, "b": "007", "c": c} for a in ("1", 2) for c in ("3", 4)
    ]
    assert [
        run.job.algorithm.gamma for run in planned("algorithm.gamma=0.5,0.6", "seed=0,1", "algorithm={epochs:2}")
    ] == [0.5, 0.5, 0.6, 0.6]


def test_hydras_resolver_gives_each_job_its_own_values():
    lines = (
        "seed=${hydra:job.num}",
        "algorithm.gamma=0.5,0.6",
        "name=${hydra:runtime.choices.algorithm}",
        "algorithm=a2c,ppo",
    )
    assert [(run.job.seed, run.job.name) for run in planned(*lines)] == [(0, "a2c"), (1, "ppo"), (2, "a2c"), (3, "ppo")]
    assert [
        "seed=1" in run.job.name
        for run in planned(
            "seed=0,1", "name=${hydra:job.override_dirname}", "hydra.job.config.override_dirname.exclude_keys=[name]"
        )
    ] == [
        False,
        True,
    ]
    assert [run.job.name for run in planned("seed=0,1", "name=s${seed}")] == ["s0", "s1"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("network.memory=32,128", "network.memory would have no effect, as there is no LSTM"),
        ("network.cnn_features=8", "no convolutions"),
        ("network={filters:[1,2,3]}", "network.filters would have no effect"),
        ("algorithm.initial_log_std=-1", "the actions are discrete"),
        ("algorithm=dqn network.shared=true", "no actor and critic"),
        ("algorithm=dqn algorithm.evaluation_epsilon=0.1", "evaluation.sample_actions is not set"),
        ("algorithm=sac environment=pendulum network.shared=true", "share no layers"),
        ("environment=pong network.hidden=[8]", "the network is convolutional"),
        ("keep_replay=true", "no replay"),
        ("+hardware.partition=main", "without hardware=slurm"),
        ("seed=0,1 +hydra.job.env_set.RANK=${hydra:job.num}", "env_set cannot differ"),
        ("seed=0,1 name=${hydra:runtime.output_dir}", "no hydra:runtime.output_dir of their own"),
    ],
)
def test_a_setting_that_would_have_no_effect_is_refused(line, message, monkeypatch):
    monkeypatch.setenv("RANK", "restored afterwards")
    with pytest.raises(UsageError, match=re.escape(message)):
        planned(*line.split())


def test_a_job_that_does_not_use_a_swept_setting_is_trained_once():
    names = [run.record.configuration for run in planned("network=mlp,lstm", "network.memory=8,16")]
    assert names == ["ppo network=mlp", "ppo network=lstm network.memory=8", "ppo network=lstm network.memory=16"]
    assert len(planned("network.memory=8,16", "network.hidden=[${network.memory}]")) == 2


def test_the_first_lines_say_what_a_preset_has_set():
    normalising = "normalise_observations=false, normalise_rewards=false"
    first, second = preset_notes(planned("algorithm=a2c,ga", "environment=cartpole"))
    assert first == "a2c on cartpole: the preset a2c_cartpole sets total_steps=500,000, " + normalising + "."
    assert second == "ga on cartpole: no preset, so the defaults apply; total_steps=1,000,000."
    (changed,) = preset_notes(planned("algorithm=a2c", "total_steps=10", "algorithm.normalise_rewards=true"))
    assert changed == "a2c on cartpole: the preset a2c_cartpole sets normalise_observations=false; total_steps=10."
    assert "network.filters=[16,32,32]" in preset_notes(planned("algorithm=a2c", "environment=breakout"))[0]


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("-m",), ("-m", "hydra/launcher=joblib")])
def test_env_set_reaches_the_environment_and_is_needed_to_resume(flags, tmp_path):
    output = commands.run(tmp_path, *flags, *ECHO, *TINY, "+hydra.job.env_set.ECHO_PAY=7")
    assert summary(last_sweep(tmp_path))["eval_return"].tolist() == [7]
    assert "no preset" in output
    assert "Set ECHO_PAY" in commands.run(tmp_path, "resume", last_sweep(tmp_path).path, "total_steps=64", status=2)


CALLBACKS = """
from hydra.experimental.callback import Callback
class Sweep(Callback):
    def on_multirun_end(self, config, **_):
        print("sweep ended")
class Jobs(Callback):
    def on_job_end(self, config, job_return, **_):
        print("job ended", config.algorithm.learning_rate, job_return.status.name)
"""


@pytest.mark.slow
def test_callbacks_are_called_or_refused(tmp_path):
    (tmp_path / "mine.py").write_text(CALLBACKS)
    assert "sweep ended" in commands.run(tmp_path, "-m", "+hydra.callbacks.one._target_=mine.Sweep", *TINY)
    jobs = "+hydra.callbacks.one._target_=mine.Jobs", *TINY
    assert "Add hydra/launcher=basic" in commands.run(tmp_path, "-m", *jobs, status=2)
    assert "Add hydra/launcher=basic" in commands.run(tmp_path, "-m", "hydra.sweep.subdir=x", status=2)
    output = commands.run(tmp_path, "-m", *jobs, "hydra/launcher=basic", "algorithm.learning_rate=1e38,0.001", status=1)
    assert "job ended 1e+38 FAILED" in output and "job ended 0.001 COMPLETED" in output
    assert "job ended 1e+38 FAILED" in commands.run(tmp_path, *jobs, "algorithm.learning_rate=1e38", status=1)


@given(
    st.text("ab\\'\" \n\té%/", min_size=6).filter(str.strip),
    st.sampled_from([str, repr, ascii, json.dumps, str.encode, Path]),
)
@settings(derandomize=True)
def test_a_secret_is_hidden_however_an_error_shows_it(secret, shown):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOKEN", secret := f"xyzzy{secret}plugh".replace("/", "-"))
        for message in (
            str(shown(secret)),
            repr(ValueError(f"bad {shown(secret)}")),
            " ".join(str(shown(secret)).split()),
        ):
            assert not re.search("xyzzy|plugh", credentials.scrub(message, ["TOKEN"]))


@pytest.mark.slow
def test_a_secret_with_a_backslash_is_stored_nowhere(tmp_path):
    (wire := tmp_path / "wire").touch()
    task = toy_envs.overrides("Tripwire", path=wire, token="${oc.env:TOKEN}", quoted=True)
    output = commands.run(tmp_path, *task, *TINY, status=1, TOKEN="corp\\hunter2")
    assert "the token '${oc.env:TOKEN}' was refused" in output
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
