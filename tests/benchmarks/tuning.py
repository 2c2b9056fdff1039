"""Successive halving beside plain TPE and random search, with the same minutes for each. Each chooses the
length of its runs, unless you give total_steps=N. Other words pick tasks."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from contenders import words_and_overrides

from rlsweep.store.sweep import sweeps_in

MINUTES = 0.75
TASKS = {
    "A2C, Pendulum": "algorithm=a2c environment=pendulum",
    "PPO, MountainCar": "algorithm=ppo environment=mountain_car",
    "DQN, Acrobot": "algorithm=dqn environment=acrobot",
}
METHODS = {"halving": "rungs=3", "TPE": "rungs=1 batch=12", "random": "rungs=1 batch=12 sampler=random"}


def study(task, method):
    """The best trial's mean on new seeds, that of the defaults, the number of trials, their steps, and the seconds."""
    settings = [f"hydra.sweeper.{each}" for each in f"minutes={MINUTES} seeds=1 finalists=1 {method}".split()]
    with tempfile.TemporaryDirectory() as folder:
        command, start = [sys.executable, "-m", "rlsweep", "tune", "preset=none", *task.split()], time.perf_counter()
        subprocess.run([*command, *settings], cwd=folder, capture_output=True)
        seconds, report = time.perf_counter() - start, sweeps_in(Path(folder) / "runs")[-1].report_path
        summary, trials = (pd.read_csv(report / f"{name}.csv") for name in ("summary", "trials"))
    scores = summary.groupby(summary["configuration"].str.endswith("defaults"))["eval_return"].max()
    return scores[False], scores[True], len(trials), trials["rung"].max(), seconds


def compile_kernels(task):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "rlsweep", "preset=none", *task.split(), "total_steps=3000"]
        subprocess.run(command, cwd=folder, capture_output=True, check=True)


if __name__ == "__main__":
    words, overrides = words_and_overrides(sys.argv[1:])
    print("| Task | Method | Best trial | Defaults | Trials | Steps | Time |\n" + "|---" * 7 + "|")
    for name, task in TASKS.items():
        if not words or any(word.lower() in name.lower() for word in words):
            compile_kernels(task)
            for label, method in METHODS.items():
                cells = study(" ".join([task, *overrides]), method)
                print("| {} | {} | {:.1f} | {:.1f} | {} | {:,} | {:.0f} s |".format(name, label, *cells), flush=True)
