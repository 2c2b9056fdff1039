import itertools
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from rlsweep.report import (
    across_environments,
    aggregate,
    curve_figures,
    drawing,
    settings_figures,
    tables,
    verdicts,
)
from rlsweep.report.episode_plots import EpisodePlots, episode_groups
from rlsweep.report.ranking import contests
from rlsweep.report.results import Result
from rlsweep.report.write import write_report
from rlsweep.store.run import EVAL_CAPPED, EVAL_RETURN, TRAIN_RETURN, RunRecord
from rlsweep.store.sweep import SweepFolder, SweepRecord


def sweep_of(path, *runs, **config):
    """Each run is its record and its training returns by step. The last of them is also its score."""
    sweep = SweepFolder(path)
    sweep.create(SweepRecord("id", "rlsweep", {}, "local"), [(record, config) for record, _ in runs])
    for folder, (_, returns) in zip(sweep.runs(), runs, strict=True):
        for step, value in returns.items():
            folder.add_metrics(step, {TRAIN_RETURN: value, EVAL_RETURN: value, EVAL_CAPPED: 0, "time/elapsed": step})
    return sweep


def record(seed=0, status="finished", environment="maze", **swept):
    return RunRecord(environment, "ppo", seed, swept, status=status, error="it broke" if status == "failed" else None)


def read(sweep):
    return [Result.read(run) for run in sweep.runs()]


def test_intervals_are_students_t_over_finished_seeds(tmp_path):
    scores = [10.0, 14.0, 21.0]
    runs = [(record(seed, rate="1"), {100: score}) for seed, score in enumerate(scores)]
    runs += [(record(3, "failed", rate="1"), {50: 1e6}), (record(4, "interrupted", rate="1"), {50: 1e6})]
    sweep = sweep_of(tmp_path, *runs, (record(rate="2"), {100: 5.0}), (record(0, "failed", rate="3"), {}))
    told = write_report([sweep], sweep.report_path).told
    many, one, none = pd.read_csv(sweep.report_path / "summary.csv").itertuples()
    assert (many.seeds, many.steps, many.eval_return, many.failed, many.unfinished) == (3, 100, 15, 1, 1)
    assert (many.ci_low, many.ci_high) == pytest.approx(stats.t.interval(0.95, 2, 15, stats.sem(scores)))
    assert one.eval_return == 5 and np.isnan(one.ci_low)
    assert none.seeds == 0 and np.isnan(none.eval_return)
    assert "1 failed, 1 unfinished" in told and "Failed: maze ppo rate=3 seed=0: it broke" in told


@pytest.mark.parametrize(("spread", "advice"), [(0, "has the same score"), (1, "Seeds vary so much")])
def test_a_tie_is_put_down_to_the_seeds_only_if_they_vary(spread, advice, tmp_path):
    runs = [(record(seed, rate=rate), {100: 5 + spread * seed}) for rate in "12" for seed in range(4)]
    sweep = sweep_of(tmp_path, *runs)
    assert advice in write_report([sweep], sweep.report_path).told


def test_ragged_curves_are_not_extrapolated(tmp_path):
    runs = (record(0), {10: 1, 20: 2, 30: 3, 40: 4}), (record(1), {20: 10, 35: 40})
    curve = tables.curves(read(sweep_of(tmp_path, *runs)))
    assert curve[["step", "seeds", "episode_return"]].to_numpy().tolist() == [[20, 2, 6], [30, 2, 16.5], [35, 2, 21.75]]


def test_a_panel_for_each_environment_and_one_look_for_each_configuration(tmp_path):
    runs = [(record(seed, environment="a", rate=rate), {1: seed, 2: 3}) for rate in "12" for seed in (0, 1)]
    results = read(sweep_of(tmp_path, *runs, (record(environment="b", rate="2"), {1: 0, 2: 1})))
    figure = curve_figures.figure(tables.curves(results), tables.summary(results), {})
    first, second = figure.axes
    assert [axes.get_title("left") for axes in figure.axes] == ["a", "b"]
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["ppo rate=1", "ppo rate=2"]
    assert first.lines[0].get_color() != first.lines[1].get_color() == second.lines[0].get_color()
    assert "2 seeds" in first.get_title("right")


def test_users_text_stays_text(tmp_path):
    sweep = sweep_of(tmp_path, (record(environment="=1+1", note="$\\bad{$|<b>", shift="-1"), {1: -2.0}))
    write_report([sweep], sweep.report_path)
    (row,) = pd.read_csv(sweep.report_path / "summary.csv").itertuples()
    assert (row.environment, row.shift, row.eval_return) == ("'=1+1", -1, -2)
    assert r"\$\\bad{\$\|\<b\>" in (sweep.report_path / "summary.md").read_text()
    page = (sweep.report_path / "index.html").read_text()
    assert "$|&lt;b&gt;" in page and "|<b>" not in page
    assert (
        r"note=\$\textbackslash{}bad\{\$\textbar{}\textless{}b\textgreater{}"
        in (sweep.report_path / "summary.tex").read_text()
    )
    assert (sweep.report_path / "rewards.png").read_bytes().startswith(b"\x89PNG")


def written(sweep):
    write_report([sweep], sweep.report_path)
    return {path.stem for path in sweep.report_path.glob("*.png")}


def test_only_the_figures_that_a_sweep_calls_for_are_drawn_and_the_page_holds_them(tmp_path):
    (tmp_path / "one").mkdir(), (tmp_path / "grid").mkdir()
    assert written(sweep_of(tmp_path / "one", (record(), {1: 0}))) == {"rewards"}
    grid = itertools.product("ab", "12", "xy")
    runs = [(record(environment=name, rate=rate, kind=kind), {1: 0, 2: int(rate)}) for name, rate, kind in grid]
    figures = {"rewards", "wall_time", "score_by_rate", "score_by_kind", "heat_map", "aggregate"}
    sweep = sweep_of(tmp_path / "grid", *runs)
    assert written(sweep) == figures
    links = re.findall(r'src="([^"]{5})', (sweep.report_path / "index.html").read_text())
    assert links == ["data:"] * len(figures)


def test_of_a_hundred_configurations_the_best_stand_out_and_all_are_drawn(tmp_path):
    results = read(sweep_of(tmp_path, *((record(rate=str(rate)), {1: 0, 2: rate}) for rate in range(100))))
    figure = curve_figures.figure(tables.curves(results), tables.summary(results), {})
    *best, others = (text.get_text() for text in figure.legends[0].get_texts())
    assert best == [f"ppo rate={rate}" for rate in range(99, 93, -1)] and others.startswith("94 others")
    assert len(figure.axes[0].collections[-1].get_segments()) == 94


def test_a_wide_range_of_a_setting_gets_a_readable_log_axis(tmp_path):
    summary = tables.summary(read(sweep_of(tmp_path, *((record(rate=rate), {1: 0}) for rate in ("1e-4", "0.1")))))
    with drawing.style():
        ((_, figure),) = settings_figures.figures(summary, ["rate"], searched=True)
        assert {"0.001", "0.01"} <= {label.get_text() for label in figure.axes[0].get_xticklabels()}


def test_the_table_ranks_and_says_what_is_within_noise(tmp_path):
    scores = {"far": [1, 2, 3], "near": [95, 99, 102], "top": [98, 100, 102], "lone": [50]}
    runs = [(record(seed, kind=kind), {1: x}) for kind, own in scores.items() for seed, x in enumerate(own)]
    assert tables.summary(read(sweep_of(tmp_path, *runs)))[["kind", "rank", "versus_best"]].to_numpy().tolist() == [
        ["top", 1, "best"],
        ["near", 2, "within noise"],
        ["lone", 3, "needs more seeds"],
        ["far", 4, "worse"],
    ]


def test_merged_runs_count_as_seeds_only_if_their_settings_agree(tmp_path):
    sweeps = []
    for name, (seed, gamma, steps) in enumerate([(0, 0.9, 10), (1, 0.9, 10), (1, 0.9, 10), (0, 0.5, 10), (0, 0.9, 20)]):
        (path := tmp_path / str(name)).mkdir()
        sweeps.append(sweep_of(path, (record(seed), {steps: gamma}), algorithm={"gamma": gamma}, total_steps=steps))
    told = write_report(sweeps, tmp_path / "merged").told
    table = pd.read_csv(tmp_path / "merged/summary.csv")[["algorithm.gamma", "steps", "seeds", "rank"]]
    assert table.fillna(0).to_numpy().tolist() == [[0.9, 10, 2, 1], [0.5, 10, 1, 2], [0.9, 20, 1, 0]]
    assert "repeat a configuration and a seed" in told and "ranked only at the same steps" in told


def test_runs_of_two_versions_of_a_users_module_are_kept_apart(tmp_path):
    sweeps = []
    for seed, digest in enumerate("aab"):
        (path := tmp_path / str(seed)).mkdir()
        sweeps.append(sweep_of(path, (record(seed), {1: 0})))
        sweeps[-1].update(code={"rlsweep": "same", "maze": digest})
    assert "The code of maze differs" in write_report(sweeps, tmp_path / "merged").told
    assert pd.read_csv(tmp_path / "merged/summary.csv")["seeds"].tolist() == [2, 1]
    write_report(sweeps[:1], tmp_path / "merged")
    assert [path.name for path in tmp_path.glob("merged/*.png")] == ["rewards.png"]


def test_the_measures_agree_with_scipy():
    first, second = np.random.default_rng(0).normal(size=(2, 3, 7)).round(1)
    assert across_environments.interquartile_mean(list(first)) == pytest.approx(stats.trim_mean(first.ravel(), 0.25))
    wins = stats.mannwhitneyu(first, second, axis=1).statistic.mean() / 49
    assert across_environments.probability_of_improvement(list(first), list(second)) == pytest.approx(wins)
    p_value = stats.ttest_ind(first[0], 3 * second[0, :4], equal_var=False).pvalue
    assert verdicts.welch(first[0], 3 * second[0, :4]) == pytest.approx(p_value)


def test_environments_weigh_alike_whatever_their_scale_and_a_gap_is_named(tmp_path):
    scores = {("a", "1"): 1, ("a", "2"): 0.5, ("b", "1"): 800, ("b", "2"): 1000, ("a", "3"): 1}
    runs = [
        (record(seed, environment=e, rate=rate), {1: 0, 2: x}) for (e, rate), x in scores.items() for seed in (0, 1)
    ]
    across = aggregate.across_environments(contests(read(sweep_of(tmp_path, *runs))))
    assert across.scores["iqm"].tolist() == pytest.approx([0.9, 0.75])
    assert across.improvements["probability"].tolist() == [0.5]
    assert across.left_out == ["ppo rate=3"]


def test_episode_groups_include_the_last_short_one():
    episodes = pd.DataFrame({"step": [10, 20, 30, 50, 70], "return": [1.0, 3, 5, 5, 9]})
    assert episode_groups(episodes, 2).to_numpy().tolist() == [[15, 2, 1], [40, 5, 0], [70, 9, 0]]


def test_a_runs_plot_is_redrawn_on_crossing_its_interval_and_at_the_end(tmp_path):
    sweep = SweepFolder(tmp_path)
    configs = [{"episode_plot": {"every": every, "episodes": 2}} for every in (100, None)]
    sweep.create(SweepRecord("id", "rlsweep", {}, "local"), [(record(status="running"), config) for config in configs])
    (run, plotless), plots, drawn = sweep.runs(), EpisodePlots(), []
    for step in 70, 140, 190, 210, 220:
        run.add_episodes([(step, 1.0, 10, 0)])
        run.add_metrics(step, {})
        if step == 220:
            run.end("finished"), plotless.end("finished")
        plots.redraw(run), plots.redraw(plotless)
        drawn += [step] if run.plot_path.exists() else []
        run.plot_path.unlink(missing_ok=True)
    assert drawn == [140, 210, 220]
    assert not plotless.plot_path.exists()


def test_failed_seeds_count_against_a_configuration(tmp_path):
    runs = [(record(seed, "failed" if seed else "finished", kind="wild"), {1: 10, 2: 500}) for seed in range(5)]
    runs += [(record(seed, kind="steady"), {1: 10, 2: 400 + seed}) for seed in range(5)]
    told = write_report([sweep := sweep_of(tmp_path, *runs)], sweep.report_path).told
    table = pd.read_csv(sweep.report_path / "summary.csv")[["kind", "eval_return", "compared_score"]]
    assert table.to_numpy().tolist() == [["steady", 402, 402], ["wild", 500, 108]]
    assert (
        told.strip().startswith("maze: ppo kind=steady") and "4 of 10 runs failed, in ppo kind=wild (it broke)" in told
    )


def test_different_budgets_are_compared_at_the_largest_that_all_reached(tmp_path):
    runs = [(record(seed, kind="short"), {50: 0, 100: 30 + seed}) for seed in range(5)]
    runs += [(record(seed, kind="long"), {50: 0, 104: 10 + seed, 500: 90}) for seed in range(5)]
    sweep = sweep_of(tmp_path, *runs)
    for run, (_, returns) in zip(sweep.runs(), runs, strict=True):
        run.write_config({"total_steps": max(returns)})
    assert (
        "At 100 steps, the most that all reached, ppo kind=short is best"
        in write_report([sweep], sweep.report_path).told
    )
    table = pd.read_csv(sweep.report_path / "summary.csv")[
        ["eval_return", "compared_at", "compared_score", "steps_to_level"]
    ]
    assert table.fillna(0).to_numpy().tolist() == [[32, 100, 32, 0], [90, 100, 12, 500]]


def test_nothing_shown_runs_past_the_seeds_and_too_few_of_them_are_called_so(tmp_path):
    scores = {"a": (80, 500), "b": (60, 70)}
    runs = [(record(seed, kind=kind), {1: 9, 2: x}) for kind, own in scores.items() for seed, x in enumerate(own)]
    told = write_report([sweep := sweep_of(tmp_path, *runs)], sweep.report_path).told
    assert "80.0 to 500.0" in told and "too few seeds to tell it from ppo kind=b" in told
    assert re.search(r"rlsweep resume \S+ 'seed=range\(2,\d+\)'", told)
    (axes,) = curve_figures.figure(tables.curves(read(sweep)), tables.summary(read(sweep)), {}).axes
    assert max(band.get_paths()[0].vertices[:, 1].max() for band in axes.collections) == 500


def test_each_row_opens_to_its_seeds_and_their_files(tmp_path):
    sweep = sweep_of(tmp_path, (record(0), {1: 7.5}), (record(1, "failed"), {}))
    write_report([sweep], sweep.report_path)
    (row,) = re.findall("<details>.*?</details>", (sweep.report_path / "index.html").read_text())
    assert all(
        text in row for text in ("7.500</b>, finished", "failed: it broke", *(run.path.name for run in sweep.runs()))
    )
    targets = [(sweep.report_path / link).resolve() for link in re.findall('href="([^"]*)"', row)]
    assert targets == [run.config_path for run in sweep.runs()]
