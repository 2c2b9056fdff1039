"""The examples in the manual, as they stand there."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import commands
from commands import last_sweep, summary

DOCS = Path(__file__).parents[1] / "docs"


def follow(page, folder, *overrides):
    """Writes each block that names a file, and runs each rlsweep command. Returns their summaries."""
    summaries = []
    for language, block in re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text(), re.DOTALL):
        if named := re.search(r"^# (\S+\.(py|yaml))$", block, re.MULTILINE):
            (folder / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / named[1]).write_text(block)
        elif language == "sh":
            if "runs/SWEEP" in block:
                block = block.replace("runs/SWEEP", str(last_sweep(folder).path))
            commands.run(folder, *shlex.split(block.replace("\\\n", ""))[1:], *overrides)
            if not block.startswith("rlsweep check"):
                summaries.append(summary(last_sweep(folder)))
    return summaries


@pytest.mark.slow
def test_an_environment_a_network_and_a_trainer_of_ones_own_all_learn(tmp_path):
    maze, network, trainer = follow("extending.md", tmp_path)
    assert maze["eval_return"].tolist() == [-7]
    assert network["eval_return"].item() > 50
    assert trainer["eval_return"].tolist() == [-7, -7]


@pytest.mark.slow
def test_the_guide_ends_with_a_test_score_above_the_rules(tmp_path):
    follow("your-task.md", tmp_path)
    (report,) = last_sweep(tmp_path).evaluations_path.iterdir()
    scores = pd.read_csv(report / "summary.csv").set_index("configuration")
    assert scores["eval_return"].iloc[0] > scores["eval_return"]["bakery.weekly_mean"] > scores["eval_return"]["random"]
    assert scores["eval/info/waste"].min() > 500  # summed over an episode


@pytest.mark.slow
def test_an_experiment_of_ones_own_sweeps(tmp_path):
    (rates,) = follow("configuration.md", tmp_path, "total_steps=1", "evaluation.episodes=1")
    assert rates[["environment", "seeds"]].to_numpy().tolist() == [["acrobot", 3]] * 2


def test_links_lead_somewhere():
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for link in re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', page.read_text()):
            path, _, anchor = link.partition("#")
            assert (page.parent / path).exists(), link
            if anchor:
                headings = re.findall(r"^#+ (.*)", (page.parent / (path or page.name)).read_text(), re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], link
