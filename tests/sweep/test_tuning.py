import pandas as pd
import pytest

import commands
from commands import QUICK, last_sweep, results, summary

STUDY = ["-m", "hydra/sweeper=tune", "algorithm=a2c", "total_steps=4000", "hardware.cores=1", *QUICK]
STUDY += [f"hydra.sweeper.{line}" for line in ("trials=8", "batch=4", "seeds=2", "finalists=2", "final_seeds=3")]
SPACE = "algorithm.learning_rate=choice(1e-3,1e38)", "algorithm.gamma=interval(0.9,1)", "environment=pendulum"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    return folder, commands.run(folder, *STUDY, *SPACE, status=1), last_sweep(folder)


@pytest.mark.slow
def test_diverged_trials_are_passed_over_and_the_best_are_scored_on_new_seeds(study):
    _, _, sweep = study
    trials, final = pd.read_csv(sweep.report_path / "trials.csv"), summary(sweep)
    assert len(trials) == 8 and 0 < trials["failed"].sum() < 16
    assert set(final["configuration"]) == set(trials["configuration"][:2])
    assert final["seeds"].tolist() == [3, 3]
    records = [run.record() for run in sweep.runs()]
    assert {(record.stage, record.seed) for record in records} == {
        *(("search", seed) for seed in (0, 1)),
        *(("retest", seed) for seed in (2, 3, 4)),
    }
    assert {record.tags["group_size"] for record in records} == {"8", "6"}


@pytest.mark.slow
def test_the_winners_file_trains_the_winner(study):
    folder, output, sweep = study
    commands.run(folder, *output.partition("To train the winner: rlsweep ")[2].splitlines()[0].split(), "seed=2")
    (winner,) = (
        run for run in sweep.runs() if run.record().name == f"pendulum {summary(sweep).configuration[0]} seed=2"
    )
    assert results(last_sweep(folder).runs()[0]) == results(winner)


@pytest.mark.slow
def test_an_interrupted_study_ends_as_it_would_have(study, tmp_path):
    process = commands.start(tmp_path, *STUDY, *SPACE)
    commands.wait_for_metrics(tmp_path, 9)
    process.terminate()
    commands.finish(process, status=130)
    assert "Continuing" in commands.run(tmp_path, *STUDY, *SPACE, status=1)
    for name in "trials.csv", "summary.csv":
        continued, whole = (
            pd.read_csv(sweep.report_path / name).drop(columns="seconds", errors="ignore")
            for sweep in (last_sweep(tmp_path), study[2])
        )
        assert continued.equals(whole)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("algorithm.gamma=interval(0.5,2)", "algorithm.gamma=2.0 should be"),
        ("environment=cartpole,acrobot", "cannot be tuned"),
        ("seed=0,1", "nothing to tune"),
    ],
)
def test_a_bad_space_is_refused_before_any_trial(space, message, tmp_path):
    assert message in commands.run(tmp_path, *STUDY, space, status=2)
    assert not list(tmp_path.glob("runs/*/sweep.json"))
