"""Names, the list, more seeds and early stops, through the command."""

import json
import shutil

import pytest

import commands
import rlsweep
from commands import QUICK, last_sweep, mlflow_runs, results, summary
from rlsweep.errors import UsageError
from rlsweep.report.lookup import look_up

pytestmark = pytest.mark.slow
RATES = "-m", "algorithm.learning_rate=1e-2,1e-4", "total_steps=400", *QUICK


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("named")
    commands.run(folder, *RATES, "seed=range(3)", "name=rates")
    commands.run(folder, *RATES, "seed=0", "name='a/b: $(é)'")
    return folder


@pytest.fixture
def folder(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "copy")


def test_names_stand_for_sweeps_and_runs(stored):
    runs, (first, second) = stored / "runs", sorted(stored.glob("runs/2*"))
    assert first.name.endswith("_rates") and second.name.endswith("_a-b-é")
    assert [look_up(name, runs) for name in ("rates", "latest", "a/b: $(é)", first.name)] == [
        first,
        second,
        second,
        first,
    ]
    assert look_up("rates/4", runs).name.startswith("4-")
    best = rlsweep.Run(look_up("rates/best", runs))
    assert best.score == rlsweep.open("rates", runs).summary["best_seed"][0]
    for wrong, hint in ("rate", "Did you mean rates?"), ("rates/6", "from 0 to 5"):
        with pytest.raises(UsageError, match=hint):
            look_up(wrong, runs)
    assert str(first.name) in commands.run(first, "report", "rates", f"runs_dir={runs}")


def test_with_several_environments_the_best_of_each_is_offered(tmp_path):
    commands.run(tmp_path, "-m", "environment=cartpole,acrobot", "seed=0,1", "total_steps=400", *QUICK)
    sweep = rlsweep.open("latest", tmp_path / "runs")
    with pytest.raises(UsageError) as refusal:
        look_up("latest/best", tmp_path / "runs")
    assert all(f"{sweep.best_run(name).path.name} on {name}" in str(refusal.value) for name in ("cartpole", "acrobot"))


def test_the_latest_is_the_last_to_start_whatever_its_folder_is_called(folder):
    first, second = sorted(folder.glob("runs/2*"))
    first.rename(folder / "runs/kept")
    assert look_up("latest", folder / "runs") == second


def test_a_swept_budget_is_listed_by_its_best_and_relabelled_when_it_is_extended(tmp_path):
    commands.run(tmp_path, "-m", "total_steps=16,8000", "name=a,b", "evaluation.times=1")
    assert "total_steps=8000" in commands.run(tmp_path, "list") and look_up("b", tmp_path / "runs")
    assert "is swept" in commands.run(tmp_path, "resume", "latest", "seed=1", "total_steps=9000", status=2)
    commands.run(tmp_path, "resume", "latest/0", "total_steps=600")
    assert sorted(summary(last_sweep(tmp_path))["total_steps"]) == [16, 600, 8000, 8000]


def test_the_list_says_how_each_sweep_stands(folder):
    first, second = sorted(folder.glob("runs/2*"))
    last_sweep(folder).runs()[0].end("failed", "on purpose")
    (folder / "runs/torn").mkdir()
    (folder / "runs/torn/sweep.json").write_text("{")
    _, torn, rates, other = commands.run(folder, "list").splitlines()
    best = summary(commands.sweeps_in(folder / "runs")[0]).iloc[0]
    assert "damaged" in torn and "1 failed" in other and second.name in other
    assert rates.split()[0] == "rates" and rates.split()[3:5] == ["finished", "6"] and first.name in rates
    assert rates.endswith(f"({best['configuration']})") and float(rates.split()[-3]) == pytest.approx(
        best["eval_return"]
    )


def test_added_seeds_are_those_of_a_sweep_that_had_them_from_the_start(folder):
    whole, grown = commands.sweeps_in(folder / "runs")
    untouched = [run.metrics() for run in grown.runs()]
    assert "Adding 4 runs" in commands.run(folder, "resume", "latest", "seed=range(3)")
    assert [run.metrics() for run in grown.runs()[:2]] == untouched
    by_name = [{run.record().name: results(run) for run in sweep.runs()} for sweep in (whole, grown)]
    assert by_name[0] == by_name[1] and summary(grown)["seeds"].tolist() == [3, 3]
    client, _ = mlflow_runs(folder)
    assert len(client.search_runs([client.get_experiment_by_name("a/b: $(é)").experiment_id])) == 6
    assert "Nothing is left" in commands.run(folder, "resume", "latest", "seed=range(3)")
    assert "whole numbers" in commands.run(folder, "resume", "latest", "seed=-1,2", status=2)


def test_seeds_are_not_added_where_a_setting_follows_the_seed(tmp_path):
    commands.run(tmp_path, "total_steps=16", "algorithm.gamma=0.9${seed}", *QUICK)
    assert "depends on its seed" in commands.run(tmp_path, "resume", "latest", "seed=0,1", status=2)


def test_a_run_stops_at_its_score_whatever_its_company_and_goes_on_to_a_higher_one(tmp_path):
    settings = "total_steps=1e12", "stop.score=150", "evaluation.episodes=3", "algorithm.epochs=2"
    output = commands.run(
        tmp_path, "-m", "algorithm.learning_rate=1e-3,2e-4", "seed=0,1", "hardware.cores=1", *settings
    )
    sweep = last_sweep(tmp_path)
    scores = [[row["eval/return"] for row in run.metrics() if "eval/return" in row] for run in sweep.runs()]
    assert all(own[-1] >= 150 > max(own[:-1], default=0) for own in scores) and len(set(map(len, scores))) > 1
    table = summary(sweep)
    assert "4 of 4 runs reached 150" in output and table["reached_score"].tolist() == [2, 2]
    assert table["steps_to_score"].is_monotonic_increasing and (table["seconds_to_score"] > 0).all()
    assert {run.info.status for run in mlflow_runs(tmp_path)[1].values()} == {"FINISHED"}

    commands.run(tmp_path, "algorithm.learning_rate=2e-4", "seed=1", *settings)
    assert results(last_sweep(tmp_path).runs()[0]) == results(sweep.runs()[3])
    assert "Nothing is left" in commands.run(tmp_path, "resume", "latest", "total_steps=2e12")
    commands.run(tmp_path, "resume", "latest", "stop.score=480")
    assert summary(last_sweep(tmp_path))["eval_return"].item() >= 480


def test_a_score_to_fall_to_and_one_that_is_never_reached(tmp_path):
    common = "total_steps=400", "evaluation.objective=min:episode_length", "stop.every=100", *QUICK
    commands.run(tmp_path, "-m", "stop.score=1000,1", *common)
    assert [run.metrics()[-1]["step"] for run in last_sweep(tmp_path).runs()] == [112, 400]
    assert sorted(summary(last_sweep(tmp_path))["reached_score"]) == [0, 1]
    assert "stop.score is not set" in commands.run(tmp_path, *common, status=2)


def test_a_run_stops_on_time_with_a_curve_and_can_be_given_more(tmp_path):
    assert "After 0.03 minutes" in commands.run(tmp_path, "algorithm=a2c", "total_steps=1e12", "stop.minutes=0.03")
    (run,) = last_sweep(tmp_path).runs()
    before = run.metrics()
    assert run.record().status == "finished" and before[-1]["time/elapsed"] >= 1.8 and "eval/return" in before[-1]
    assert all(row["time/elapsed"] < 1.81 for row in before[:-2])
    commands.run(tmp_path, "resume", "latest", "stop.minutes=0.1")
    assert run.metrics()[: len(before)] == before and run.metrics()[-1]["time/elapsed"] >= 6


def test_a_warm_start_is_recorded_and_outlives_its_source(folder):
    frozen = "algorithm.learning_rate=1e-30", "total_steps=16", "seed=5", *QUICK
    source = rlsweep.open("rates", folder / "runs").best_run()
    weights = source.agent()._policy.state
    commands.run(folder, "init_from=rates/best", *frozen)
    (run,) = (sweep := last_sweep(folder)).runs()
    assert run.config()["init_from"] == str((source.path / "checkpoints/latest.pt").relative_to(folder))
    assert mlflow_runs(folder)[1][run.record().name].data.tags["init_from"].endswith("latest.pt at step 400")
    shutil.rmtree(source.path.parent)
    commands.run(folder, "resume", "latest", "seed=6")
    for each in sweep.runs():
        new = rlsweep.load(each.path)._policy.state
        assert all((new[name] - x).abs().max() < 1e-9 for name, x in weights.items() if "moments" not in name)

    refusal = commands.run(folder, "init_from=latest/0", "environment=acrobot", status=2)
    assert "(4,)" in refusal and "(6,)" in refusal
    assert "has 2 runs" in commands.run(folder, "init_from=latest", status=2)
    assert json.loads((sweep.path / "sweep.json").read_text())["id"] == last_sweep(folder).record().id


@pytest.mark.parametrize(
    ("line", "wanted", "unwanted"),
    [
        ("e", {"evaluate", "export", "environment="}, {"list"}),
        ("resume ", {"latest", "rates"}, {"seed="}),
        ("export rates/", {"rates/best"}, {"latest/best"}),
        ("export latest --", {"--out", "--checkpoint"}, {"--video"}),
        ("check algorithm=s", {"algorithm=sac"}, {"check"}),
        ("seed=1 e", {"environment="}, {"export"}),
    ],
)
def test_tab_completes_verbs_their_options_and_names(line, wanted, unwanted, stored):
    offered = set(commands.run(stored, "-sc", "query=bash", COMP_LINE=f"rlsweep {line}").split())
    assert wanted <= offered and not unwanted & offered
