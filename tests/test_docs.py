"""The examples in the manual, as they stand there."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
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


@pytest.mark.slow
def test_the_notebook_runs_in_a_real_kernel(tmp_path):
    notebook = nbformat.read(DOCS / "tour.ipynb", 4)
    nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("<iframe" in output.get("data", {}).get("text/html", "") for output in outputs)
    assert any("\r" in output.get("text", "") for output in outputs)  # the line of progress
    first, tuned = commands.sweeps_in(tmp_path / "runs")
    assert summary(first)["seeds"].tolist() == [5, 5] and summary(tuned)["reached_score"].item() == 1
    assert float(outputs[-1]["data"]["text/plain"]) > -12


@pytest.mark.slow
def test_the_python_lines_of_the_readme(tmp_path):
    module = re.search(r"```python\n(# my_module.py.*?)```", (DOCS / "extending.md").read_text(), re.DOTALL)
    (tmp_path / "my_module.py").write_text(module[1])
    code = re.search(r"```python\n(.*?)```", (DOCS.parent / "README.md").read_text(), re.DOTALL)[1]
    subprocess.run([sys.executable, "-"], input=code, text=True, cwd=tmp_path, check=True, capture_output=True)
    assert summary(last_sweep(tmp_path))["eval_return"].tolist() == [-4, -4] and (tmp_path / "agent.onnx").exists()


def test_links_lead_somewhere():
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for link in re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', page.read_text()):
            path, _, anchor = link.partition("#")
            assert (page.parent / path).exists(), link
            if anchor:
                headings = re.findall(r"^#+ (.*)", (page.parent / (path or page.name)).read_text(), re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], link
