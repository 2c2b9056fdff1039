"""Metrics from info, objectives, baselines, and evaluating on another variant."""

import json
import os
import re
import signal
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces

import commands
import users_envs
from commands import last_sweep, mlflow_runs, summary
from jobs import job, train, trainer_for
from rlsweep.config.pairing import check_pairing
from rlsweep.envs import Spaces, mean_readings, whole_episodes
from rlsweep.errors import UsageError
from rlsweep.store import checkpoints
from rlsweep.training.evaluation import Evaluator

LEDGER = users_envs.overrides("Ledger")


def scored(*overrides):
    check_pairing(one := job(*overrides))
    with closing(Evaluator(one, [0])) as evaluator:
        scores = evaluator.score(trainer_for(one).policy, 0)
    assert not evaluator.faults
    return scores


@pytest.mark.parametrize(("how", "expected"), [("last", 6), ("sum", 21), ("mean", 3.5), ("max", 6), ("min", 1)])
def test_numbers_in_info_are_summed_up_as_asked_and_the_rest_is_passed_over(how, expected):
    means = scored(*LEDGER, f"+environment.metrics.clock={how}").means(0)
    assert (means["info/clock"], means["info/deep/a,b"]) == (expected, 2)
    assert means.keys() - {"info/is_success"} == {
        "return",
        "episode_length",
        "info/clock",
        "info/cost",
        "info/deep/a,b",
        "info/deep/fee",
    }


def test_a_nested_number_is_named_with_dots():
    assert scored(*LEDGER, "+environment.metrics.deep.fee=sum").means(0)["info/deep/fee"] == 18


def test_a_capped_episode_has_its_info_too():
    assert scored(*LEDGER, "evaluation.max_episode_steps=4").means(0)["info/clock"] == 4


def test_an_episode_that_says_nothing_of_success_has_failed():
    theirs = scored(*LEDGER, "evaluation.baselines=[random]", "evaluation.episodes=400").baselines["random"]
    assert 0 < theirs.means(0)["info/is_success"] == (theirs.score == 6).mean() < 0.1


@pytest.mark.parametrize("how", ["algorithm=a3c", "algorithm=ga", "algorithm=dqn", "hardware=distributed"])
def test_info_comes_back_from_any_process(how):
    episodes = train(
        trainer_for(job(*LEDGER, how, "total_steps=1e5"), threads=2), 480 if how == "algorithm=a3c" else 48
    ).episodes
    assert mean_readings(episodes, len(whole_episodes(episodes)))["info/clock"] == 6


def test_baselines_play_the_agents_episodes():
    names = "random", "users_envs.name_the_side", "users_envs.RightOnce", "users_envs.by_chance"
    scores = scored(*LEDGER, f"evaluation.baselines=[{','.join(names)}]")
    assert [set(scores.baselines[name].score[0]) for name in names[1:3]] == [{6}, {1}]
    again = scored(*LEDGER, "evaluation.baselines=[users_envs.by_chance]")
    np.testing.assert_array_equal(again.baselines[names[3]].score, scores.baselines[names[3]].score)
    dice = scored(*users_envs.overrides("Dice", source="numpy"), "evaluation.baselines=[random,users_envs.by_chance]")
    assert dice.score.tolist() == dice.baselines["random"].score.tolist() == dice.baselines[names[3]].score.tolist()


def test_baselines_keep_to_masks():
    scores = scored(
        *users_envs.overrides("Rules", form="method"), "evaluation.baselines=[random,users_envs.last_legal]"
    )
    assert all(theirs.score.max() <= 6 for theirs in scores.baselines.values())


@pytest.mark.slow
def test_the_rule_dispatcher_is_a_baseline_with_readings():
    scores = scored(
        "environment=liftsim", "evaluation.episodes=1", "environment.decision_interval=120", "algorithm.num_envs=1"
    )
    theirs = scores.baselines["rule dispatcher"].means(0)
    assert -95 < theirs["return"] < -60 and 30 < theirs["mean_wait_seconds"] < 70


@pytest.mark.parametrize(
    "space",
    [
        spaces.Dict(
            a=spaces.Discrete(3, start=2),
            b=spaces.Tuple([spaces.Box(0, 255, (2, 2), np.uint8), spaces.MultiDiscrete([2, 4])]),
        ),
        spaces.Box(0, 255, (40, 48, 3), np.uint8),
        spaces.Box(-1, 1, (2, 3)),
    ],
)
def test_a_rule_sees_the_environments_own_observation(space):
    described = Spaces(space, spaces.Discrete(2), masked=True)
    space.seed(0)
    for _ in range(20):
        seen = space.sample()
        np.testing.assert_equal(described.decode_observation(described.encode_observation(seen)), seen)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([*LEDGER, "evaluation.objective=info/cost"], "needs a direction"),
        ([*LEDGER, "evaluation.objective=min:info/cots"], "Did you mean info/cost?"),
        ([*LEDGER, "evaluation.objective=min:cost"], "Did you mean info/cost?"),
        (["evaluation.objective=min:info/cost"], "cartpole has no metric info/cost"),
        ([*LEDGER, "+environment.metrics.costs=sum"], "Did you mean cost?"),
        ([*LEDGER, "+environment.metrics.cost=total"], "environment.metrics.cost=total should be"),
        ([*LEDGER, "+evaluation.kwargs.wide=true"], "other spaces"),
        ([*LEDGER, "+evaluation.kwargs.prize=2"], "unexpected keyword argument 'prize'"),
        (["environment=liftsim", "+evaluation.kwargs.trafic=uniform"], "Did you mean evaluation.kwargs.traffic?"),
        (["evaluation.baselines=[randm]"], "Did you mean random?"),
        (["evaluation.baselines=[os.system]"], "neither a function nor a class"),
        ([*LEDGER, "evaluation.baselines=[users_envs.always_two]"], "Discrete(2), but came as 2"),
        (
            [*users_envs.overrides("Rules", form="info"), "evaluation.baselines=[users_envs.always_two]"],
            "masked action",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused(overrides, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        check_pairing(job(*overrides))


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    """Learning raises the cost, which is to be kept low."""
    folder = tmp_path_factory.mktemp("judged")
    swept = "-m", "algorithm=a2c", "algorithm.learning_rate=1e-9,1e-2", "seed=0,1", "total_steps=2000", *LEDGER
    judging = "+evaluation.kwargs.price=10", "evaluation.objective=min:info/cost"
    return folder, commands.run(folder, *swept, *judging, "evaluation.baselines=[users_envs.name_the_side]")


@pytest.mark.slow
def test_the_objective_ranks_and_picks_the_best_checkpoint_on_the_variant(judged):
    folder, output = judged
    table = summary(sweep := last_sweep(folder))
    assert table["configuration"].tolist() == [
        "a2c learning_rate=1e-09",
        "a2c learning_rate=0.01",
        "users_envs.name_the_side",
    ]
    assert table[["objective_mean", "eval/info/cost", "eval_return"]][1:].to_numpy().tolist() == [[60, 60, 6]] * 2
    assert re.search(r"users_envs.name_the_side +60.00 .*baseline", output)
    for run in sweep.runs():
        costs = [row["eval/info/cost"] for row in run.metrics() if "eval/return" in row]
        assert checkpoints.load(run.checkpoint_path("best"))["objective"] == min(costs)
        assert run.metrics()[-1]["train/info/cost"] <= 6
    assert {"evaluation.png", "info.png"} <= {path.name for path in sweep.report_path.iterdir()}
    tracked = mlflow_runs(folder)[1][sweep.runs()[-1].record().name].data.metrics
    assert (
        tracked["eval/info/is_success"],
        tracked["train/info/clock"],
        tracked["reference/users_envs.name_the_side"],
    ) == (1, 6, 6)


@pytest.mark.slow
def test_a_whole_sweep_is_scored_afterwards_as_each_run_would_be(judged):
    sweep, overrides = (
        last_sweep(folder := judged[0]),
        ("+evaluation.kwargs.price=100", "evaluation.baselines=[random]"),
    )
    before = (sweep.report_path / "summary.csv").read_text()
    commands.run(folder, "evaluate", sweep.path, *overrides, "--episodes", "30")
    (report,) = sweep.evaluations_path.iterdir()
    table = pd.read_csv(report / "summary.csv")
    assert table["objective_mean"][1] == 600 and table["configuration"][2] == "random"
    assert (report / "scores.png").exists() and (sweep.report_path / "summary.csv").read_text() == before
    (kept,) = sweep.runs()[0].evaluations_path.iterdir()
    together = json.loads(kept.read_text())
    commands.run(folder, "evaluate", sweep.runs()[0].path, *overrides, "episodes=30")
    assert json.loads(kept.read_text()) == together
    assert "Did you mean +evaluation.kwargs.price=1?" in commands.run(
        folder, "evaluate", sweep.path, "+environment.kwargs.price=1", status=2
    )


@pytest.mark.slow
def test_tuning_follows_the_objective(tmp_path):
    study = [f"hydra.sweeper.{line}" for line in ("trials=3", "seeds=2", "finalists=1", "final_seeds=2")]
    swept = (
        "algorithm=a2c",
        "algorithm.learning_rate=1e-9,1e-2",
        "total_steps=2000",
        "evaluation.objective=min:info/cost",
    )
    commands.run(tmp_path, "-m", "hydra/sweeper=tune", *study, *swept, *LEDGER)
    assert summary(last_sweep(tmp_path))["configuration"].tolist() == ["a2c learning_rate=1e-09", "a2c defaults"]


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["dqn", "ga", "ppo"])
def test_runs_on_a_simulator_that_exists_once_take_turns(algorithm, tmp_path):
    task = users_envs.overrides("Simulator", kind="port", path=f"'{tmp_path}'")
    sizes = {"ga": ["algorithm.population=12"], "ppo": ["algorithm.learning_rate=3e-3"]}.get(algorithm, [])
    output = commands.run(
        tmp_path, "-m", *task, f"algorithm={algorithm}", "seed=0,1", "total_steps=4000", *sizes, "evaluation.times=2"
    )
    assert "only one copy can exist" in output
    assert summary(last_sweep(tmp_path))[["seeds", "eval_return"]].to_numpy().tolist() == [[2, 6]]


@pytest.mark.slow
@pytest.mark.parametrize("isolation", ["none", "process"])
def test_a_step_that_hangs_is_named_and_an_interrupt_saves_the_others(isolation, tmp_path):
    task = *users_envs.overrides("Hangs", one_in=3), f"environment.isolation={isolation}", "algorithm.num_envs=1"
    process = commands.start(
        tmp_path, "-m", *task, "algorithm=a2c", "seed=range(4)", "total_steps=1e9", "hardware.cores=1"
    )
    logs = commands.wait_until(
        lambda: [p for p in tmp_path.glob("runs/*/*/train.log") if "not returned" in p.read_text()], 60
    )
    os.killpg(process.pid, signal.SIGINT)
    output = commands.finish(process, status=130)
    (stalled,) = (run for run in last_sweep(tmp_path).runs() if run.log_path in logs)
    assert re.search(
        rf"Waiting: {stalled.record().name}: .*step\(\).*users_envs.py, line \d+.*# for the answer", output
    )
    assert "was stopped while" in stalled.record().error
    others = [run for run in last_sweep(tmp_path).runs() if run.record().started and not run.record().error]
    assert all(run.resume_step >= 195 for run in others) and (others or isolation == "process")


@pytest.mark.slow
def test_compiled_code_that_hangs_is_named_too(tmp_path):
    process = commands.start(tmp_path, *users_envs.overrides("Hangs", holds_the_lock=True), "algorithm=a2c")
    commands.wait_until(lambda: any("not returned" in p.read_text() for p in tmp_path.glob("runs/*/*/train.log")), 60)
    process.terminate()
    assert re.search(r"Waiting: .*seed=0: .*users_envs.py, line \d+.*PyDLL", commands.finish(process, status=130))
