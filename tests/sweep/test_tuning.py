import pandas as pd
import pytest

import commands
from commands import QUICK, last_sweep, results, summary

STUDY = ["-m", "hydra/sweeper=tune", "algorithm=a2c", "total_steps=4000", "hardware.cores=1", *QUICK]
STUDY += [
    f"hydra.sweeper.{line}" for line in ("trials=8", "batch=4", "rungs=3", "seeds=2", "finalists=2", "final_seeds=3")
]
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
    best = [name for name in trials["configuration"] if name != "a2c defaults"][:2]
    assert set(final["configuration"]) == {*best, "a2c defaults"} and final["seeds"].tolist() == [3, 3, 3]
    records = [run.record() for run in sweep.runs()]
    assert {(record.stage, record.seed) for record in records} == {
        *(("search", seed) for seed in (0, 1)),
        *(("retest", seed) for seed in (2, 3, 4)),
    }
    assert "over the defaults" in study[1] or "so tuning gained" in study[1]


@pytest.mark.slow
def test_survivors_train_on_in_smaller_groups_as_if_they_had_never_paused(study, tmp_path):
    records = {run: record for run, record in study[2].records().items() if record.stage == "search"}
    steps = {run: run.metrics()[-1]["step"] for run, record in records.items() if record.status == "finished"}
    assert {448, 4000} <= set(steps.values()) <= {448, 1312, 4000}
    assert {records[run].tags["group_size"] for run in steps if steps[run] == 4000} == {"2"}
    run = next(run for run in steps if steps[run] == 4000)
    swept = [f"{key}={value}" for key, value in records[run].swept.items()]
    commands.run(tmp_path, *STUDY[2:4], *QUICK, "environment=pendulum", *swept, f"seed={records[run].seed}")
    assert last_sweep(tmp_path).runs()[0].metrics()[-1]["eval/return"] == run.metrics()[-1]["eval/return"]


@pytest.mark.slow
def test_the_verb_adds_ranges_to_the_algorithms_own_and_leaves_out_what_is_fixed_or_unused(tmp_path):
    small = [f"hydra.sweeper.{line}" for line in ("trials=4", "seeds=1", "finalists=1", "final_seeds=1")]
    own = "algorithm.clip=interval(0.1,0.3)", "algorithm.learning_rate=interval(0.01,0.02)", "algorithm.gae_lambda=0.5"
    commands.run(tmp_path, "tune", "total_steps=64", *own, *small, *QUICK)
    tuned = [record for record in last_sweep(tmp_path).records().values() if not record.untuned]
    for record in tuned:
        values = {key.removeprefix("algorithm."): float(value) for key, value in record.swept.items()}
        assert values.keys() == {"clip", "learning_rate", "gamma", "entropy_weight"}
        assert 0.01 <= values["learning_rate"] <= 0.02 and 0.95 <= values["gamma"] <= 0.9999
    assert len(tuned) == 4 and {run.config()["algorithm"]["gae_lambda"] for run in last_sweep(tmp_path).runs()} == {0.5}


@pytest.mark.slow
def test_a_study_with_minutes_ends_and_a_replay_lasts_as_long_as_its_trial(tmp_path):
    small = [f"hydra.sweeper.{line}" for line in ("minutes=3", "trials=4", "final_seeds=1", "finalists=1", "seeds=1")]
    small += ["algorithm.warm_up_steps=16", "total_steps=288", *QUICK]
    commands.run(tmp_path, "tune", "algorithm=dqn", *small)
    runs = last_sweep(tmp_path).runs()
    assert len(runs) == 6 and all(run.has_replay == (run.metrics()[-1]["step"] >= 288) for run in runs)


@pytest.mark.slow
def test_mlflow_follows_a_trial_that_trains_on(tmp_path):
    small = [f"hydra.sweeper.{line}" for line in ("trials=3", "seeds=1", "finalists=1", "final_seeds=1", "rungs=2")]
    process = commands.start(tmp_path, "tune", "algorithm=a2c", "total_steps=3e5", *small, "evaluation.episodes=2")
    commands.finish(process)
    client, _ = commands.mlflow_runs(tmp_path)
    tracked = client.search_runs([each.experiment_id for each in client.search_experiments()], "tags.kind = 'job'")
    steps = [max(row.step for row in client.get_metric_history(run.info.run_id, "eval/return")) for run in tracked]
    assert sorted(steps) == sorted(run.metrics()[-1]["step"] for run in last_sweep(tmp_path).runs())
    assert {run.info.status for run in tracked} == {"FINISHED"}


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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("algorithm.gamma=interval(0.5,2)", "algorithm.gamma=2.0 should be"),
        ("environment=cartpole,acrobot", "cannot be tuned"),
        ("algorithm.search_space=[]", "nothing to tune"),
        ("algorithm.gamma=tag(near_one,interval(0.9,1))", "ends below 1"),
        ("algorithm.gamma=tag(logarithmic,interval(0.9,1))", "the tag logarithmic means nothing"),
        ("hydra.sweeper.minutes=0.01", "leaves no time"),
    ],
)
def test_a_bad_space_is_refused_before_any_trial(space, message, tmp_path):
    assert message in commands.run(tmp_path, *STUDY, space, status=2)
    assert not list(tmp_path.glob("runs/*/sweep.json"))
