"""Training from Python: in a script with no main guard, on standard input, and in this process."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import gymnasium
import pandas as pd
import pytest

import commands
import rlsweep
import toy_envs
from commands import QUICK, last_sweep
from rlsweep.api import lending

PREAMBLE = f"""
import functools, gymnasium, numpy as np, rlsweep, torch
from gymnasium import spaces

QUICK, PAY, chance = {(*QUICK, "total_steps=64")}, 3.0, np.random.default_rng()

class Coin(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def __init__(self, noise=0):
        self.noise = noise

    def reset(self, *, seed=None, options=None):
        return 0, {{}}

    def step(self, action):
        return 0, PAY + self.noise * chance.normal(), True, False, {{}}
"""


def start(folder, code, on_stdin=False):
    (script := folder / "script.py").write_text(PREAMBLE + textwrap.dedent(code))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with script.open() as file:
        return subprocess.Popen([sys.executable, "-" if on_stdin else script], stdin=file, cwd=folder, **pipes)


@pytest.mark.parametrize("on_stdin", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_class_defined_right_there_trains_and_the_caller_is_left_as_it_was(on_stdin, tmp_path):
    code = """
        import gc, multiprocessing, os, signal, sys, threading

        def process():
            handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]
            return (dict(os.environ), os.getcwd(), sys.path[:], sys.argv[:], handlers, gc.isenabled(),
                    threading.active_count(), multiprocessing.get_start_method(True), torch.get_num_threads(),
                    np.random.get_state()[1].tolist(), torch.get_rng_state().tolist(), "mlflow" in sys.modules)

        print("started")
        before = process()
        first = rlsweep.train("seed=0,1", *QUICK, env=Coin)
        PAY = 5.0
        second = rlsweep.train(*QUICK, env=Coin)
        assert first.summary[["environment", "seeds", "eval_return"]].to_numpy().tolist() == [["Coin", 2, 3]]
        assert second.best_run().score == 5 and second.best_agent().act(0) in (0, 1)
        assert process() == before
    """
    output = commands.finish(start(tmp_path, code, on_stdin))
    assert output.count("started") == 1 and "Training 2 runs" in output
    stored = [path.read_bytes() for path in tmp_path.glob("runs/**/*") if path.is_file()]
    assert not any(b"cloudpickle" in content for content in stored)


@pytest.mark.slow
def test_functions_registered_ids_networks_rules_and_generators_of_the_caller(tmp_path):
    code = """
        class Encoder(torch.nn.Sequential):
            def __init__(self, shape):
                super().__init__(torch.nn.Linear(shape[0], 4))

        def always_one(observation):
            return 1

        gymnasium.register("Coin-v0", Coin)
        own = "network.module=__main__.Encoder", "evaluation.baselines=[__main__.always_one]"
        sweep = rlsweep.train(*QUICK, *own, env=["Coin-v0", lambda: Coin(0), functools.partial(Coin, noise=0)])
        assert sweep.summary["eval_return"].tolist() == [3] * 6
        assert sweep.best_agent("Coin-v0").act(0) in (0, 1)
        assert sweep.best_run("env").export("agent.onnx").stat().st_size

        def noisy():
            return [run.score for run in rlsweep.train(*QUICK, "seed=0,1", env=lambda: Coin(1)).runs]

        first = noisy()
        assert rlsweep.open().evaluate(env=lambda: Coin(1))["seeds"].item() == 2
        for other in lambda: Coin(2), Coin, "CartPole-v1":
            try:
                print(rlsweep.open().resume(env=other), 1 / 0)
            except rlsweep.UsageError as error:
                assert "this is another" in str(error)
        chance.normal()
        assert first[0] != first[1] and noisy() == first
    """
    commands.finish(start(tmp_path, code))


@pytest.mark.slow
def test_an_interrupt_saves_and_a_later_process_carries_on(tmp_path):
    call = 'rlsweep.train(*QUICK, "total_steps=3e4", "checkpoint_seconds=1000", env=Coin)'
    process = start(tmp_path, f"try:\n    {call}\nexcept KeyboardInterrupt:\n    print('caught')")
    commands.wait_for_metrics(tmp_path)
    family = commands.family(process)
    process.send_signal(signal.SIGINT)
    assert "caught" in commands.finish(process)
    commands.wait_until_gone(family)
    (run,) = last_sweep(tmp_path).runs()
    assert run.record().status == "interrupted" and run.resume_step > 0
    assert "from a notebook or a script" in commands.run(tmp_path, "resume", "latest", status=2)
    assert "Continuing" in commands.finish(start(tmp_path, f"\n\n{call}"))
    assert run.record().status == "finished"

    changed = """
        PAY = 4.0
        try:
            rlsweep.open("latest").resume("seed=0,1")
        except rlsweep.UsageError as error:
            print(error)
    """
    assert "The code of __main__.Coin has changed" in commands.finish(start(tmp_path, changed))


@pytest.mark.slow
def test_a_killed_caller_leaves_saved_runs_and_no_process(tmp_path):
    process = start(tmp_path, 'rlsweep.train(*QUICK, "total_steps=1e9", "log_every=100", env=Coin)')
    commands.wait_for_metrics(tmp_path)
    family = commands.family(process)
    process.kill()
    process.communicate()
    commands.wait_until_gone(family)
    assert last_sweep(tmp_path).runs()[0].resume_step > 0


@pytest.mark.slow
def test_results_errors_and_tuning(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sweep = rlsweep.train("algorithm.learning_rate=1e-3,1e38", "seed=0,1", "total_steps=200", "name=two rates", *QUICK)
    assert "Report:" in capsys.readouterr().out
    pd.testing.assert_frame_equal(sweep.summary, commands.summary(last_sweep(tmp_path)), check_dtype=False)
    assert sweep.summary["failed"].tolist() == [0, 2] and len(sweep.curves)
    assert sweep.best_run().score == sweep.summary["best_seed"][0]
    assert rlsweep.open("two rates").path == rlsweep.open(sweep).path == sweep.path
    assert "Made by" in sweep._repr_html_() and "<script" not in sweep._repr_html_()
    assert sweep.evaluate("--episodes=3")["seeds"][0] == 2

    with pytest.raises(rlsweep.UsageError, match=r"Did you mean algorithm\.gamma"):
        rlsweep.train("algorithm.gama=1")
    with pytest.raises(rlsweep.RunsFailed, match="the motor burned out") as failure:
        rlsweep.train(*toy_envs.overrides("Faulty"), "total_steps=200", *QUICK)
    assert failure.value.sweep.runs[0].status == "failed"

    small = [f"hydra.sweeper.{each}" for each in ("trials=2", "seeds=1", "finalists=1", "final_seeds=2")]
    study = rlsweep.tune(
        "algorithm.gamma=interval(0.9,1)", "total_steps=64", *small, *QUICK, init_from=sweep.best_run()
    )
    assert study.summary["seeds"].tolist() == [2, 2] and len(study.runs) == 6


@pytest.mark.slow
def test_an_edited_module_is_read_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for pay in "3.0", "11.0":
        Path("coin.py").write_text(PREAMBLE.replace("3.0", pay))
        assert rlsweep.train("total_steps=16", *QUICK, env="coin:Coin").best_run().score == float(pay)


def test_what_cannot_be_meant_or_sent_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(rlsweep.UsageError, match=r"env=lambda: CartPoleEnv"):
        rlsweep.train(env=gymnasium.make("CartPole-v1"))
    with pytest.raises(rlsweep.UsageError, match="Leave one out"):
        rlsweep.train("environment=acrobot", env=toy_envs.Match)
    with pytest.raises(rlsweep.UsageError, match="given twice"):
        rlsweep.train("init_from=a", init_from="b")
    with pytest.raises(rlsweep.UsageError, match="goes in env="):
        rlsweep.train(toy_envs.Match)
    with Path(os.devnull).open("w") as log, pytest.raises(rlsweep.UsageError, match="Cannot send env"):
        rlsweep.train(env=lambda: log)
    assert not list(tmp_path.iterdir())


def test_the_digest_follows_code_and_data_and_not_where_they_stand():
    def digest(source, name="cell 1"):
        exec(compile(source, name, "exec"), namespace := {"__name__": "__main__"})
        return lending._Survey(namespace["Coin"]).digest

    assert digest(PREAMBLE) == digest(f"\n\n{PREAMBLE}\nCoin.action_space.sample()", "cell 2")
    assert (
        len({digest(PREAMBLE), digest(PREAMBLE.replace("3.0", "4.0")), digest(PREAMBLE.replace("PAY +", "PAY -"))}) == 3
    )
