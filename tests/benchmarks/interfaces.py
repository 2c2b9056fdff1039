"""The time and peak memory of whole commands, small and large. Words pick the rows whose names contain one."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from contenders import ENVIRONMENT

from rlsweep.store.sweep import sweeps_in

TUNING = "-m hydra/sweeper=tune total_steps=5e4 algorithm.learning_rate=tag(log,interval(1e-4,1e-2))"
TUNING += " algorithm.gamma=interval(0.9,1) algorithm.gae_lambda=interval(0.8,1)"
# Each row is a name and a command, in which SWEEP is the sweep of the row before.
SERIES = [
    [("--help", "--help"), ("a wrong setting", "algorithm.lr=1")],
    [
        ("a run of 1,000 steps", "total_steps=1000"),
        ("resume, for 1,000 more", "resume SWEEP total_steps=2000"),
        ("evaluate", "evaluate SWEEP"),
        ("export", "export SWEEP"),
    ],
    [("A2C for 200k steps", "algorithm=a2c total_steps=2e5"), ("A2C for 2M steps", "algorithm=a2c total_steps=2e6")],
    [("a mixed sweep, 4 seeds each of 10k, 30k and 300k steps", "-m seed=range(4) total_steps=1e4,3e4,3e5")],
    [
        ("100 jobs of 2,000 steps", "-m seed=range(10) algorithm.gamma=range(0.9,0.995,0.01) total_steps=2000"),
        ("1,000 jobs of 2,000 steps", "-m seed=range(10) algorithm.gamma=range(0.9,0.9995,0.001) total_steps=2000"),
        ("report on those 1,000", "report SWEEP"),
    ],
    [("tuning PPO, 64 trials x 3 seeds x 50k steps, and 15 runs to confirm", TUNING)],
]


def memory_of(process):
    """With pages that its processes share counted once."""
    with suppress(psutil.Error):
        return sum(member.memory_full_info().pss for member in [process, *process.children(recursive=True)])
    return 0


def measure(folder, command):
    arguments = [sweeps_in(Path(folder) / "runs")[-1].path if word == "SWEEP" else word for word in command.split()]
    start, peak = time.perf_counter(), 0
    quiet = {"cwd": folder, "env": ENVIRONMENT, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen([sys.executable, "-m", "rlsweep", *arguments], **quiet)
    while True:
        try:
            status = process.wait(0.5 + (time.perf_counter() - start) / 10)
            break
        except psutil.TimeoutExpired:
            peak = max(peak, memory_of(process))
    if status != (2 if "algorithm.lr" in command else 0):
        raise RuntimeError(f"rlsweep {command} exited with {status}")
    return time.perf_counter() - start, peak


def measure_python(folder):
    calls = "[timeit.timeit(lambda: rlsweep.train('total_steps=1000', env=e), number=1) for e in (None, None, Match)]"
    code = f"import timeit, rlsweep; from toy_envs import Match; print(*{calls})"
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, env=ENVIRONMENT, capture_output=True, check=True)
    names = "the first `rlsweep.train` of 1,000 steps", "the second", "a later one on a class of one's own"
    for name, seconds in zip(names, done.stdout.split()[-3:], strict=True):
        print(f"| {name} | {float(seconds):.2f} s | |", flush=True)


def measure_list(folder):
    measure(folder, "-m seed=range(8) total_steps=1000")
    sweep, many = sweeps_in(Path(folder) / "runs")[-1].path, Path(folder) / "many"
    for number in range(500):
        shutil.copytree(sweep, many / str(number), copy_function=os.link)
    print(f"| list, over 500 sweeps of 8 runs | {measure(folder, 'list runs_dir=many')[0]:.1f} s | |", flush=True)


if __name__ == "__main__":
    print("| Command | Time | Peak memory |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        measure(folder, "total_steps=1")  # as on any day but the first, kernels are compiled and the store exists
        for series in SERIES:
            if not sys.argv[1:] or any(word in name for word in sys.argv[1:] for name, _ in series):
                for name, command in series:
                    seconds, peak = measure(folder, command)
                    print(f"| {name} | {seconds:.1f} s | {f'{peak / 1e9:.2f} GB' * bool(peak)} |", flush=True)
        for word, row in {"python": measure_python, "list": measure_list}.items():
            if word in sys.argv[1:] or not sys.argv[1:]:
                row(folder)
