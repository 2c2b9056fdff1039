"""Runs a workload through rlsweep and through its peers, and times each."""

import json
import math
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import yaml

from rlsweep.store.sweep import sweeps_in

HERE = Path(__file__).resolve().parent
PEERS = HERE.parent.parent / ".venv-peers"
PEER_PYTHON = os.environ.get("PEER_PYTHON")  # one that has the peers already, for a machine that cannot install them
CORES = sorted(os.sched_getaffinity(0))
# These two hold some machines' OpenBLAS to the kernels of older CPUs.
ENVIRONMENT = {key: value for key, value in os.environ.items() if key not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
for name, folder in ("PYTHONPATH", str(HERE.parent)), ("LD_LIBRARY_PATH", sysconfig.get_config_var("LIBDIR")):
    ENVIRONMENT[name] = os.pathsep.join(filter(None, [folder, os.environ.get(name)]))  # RLtools links to libpython
PUBLISHED = {"published, on 5 CPUs": 7500}
PEER_SCRIPTS = {
    "rejax": ("run_rejax", ""),
    "SB3": ("run_sb3", "stable_baselines3"),
    "SB3 with subprocesses": ("run_sb3", "stable_baselines3"),
    "SBX": ("run_sb3", "sbx"),
    "RLtools": ("run_rltools", ""),
    "bare physics": ("run_physics", ""),
}
OUR_OWN = {
    "one actor": {"overrides": ("hardware.actors=1",)},
    "one worker": {"overrides": ("algorithm.workers=1",)},
}


class Workload(NamedTuple):
    experiment: str
    seeds: int
    window: tuple[int, int]
    """The steps of each run over which a steady speed is taken."""
    device: str = "cpu"
    overrides: tuple[str, ...] = ()
    cores: tuple[int, ...] = tuple(CORES)


class Timing(NamedTuple):
    seconds: float
    """The whole command, start-up included."""
    steps_per_second: float
    """Over all seeds and cores, once training is under way."""


def words_and_overrides(arguments):
    return [word for word in arguments if "=" not in word], [word for word in arguments if "=" in word]


def install_peers():
    requirements, stamp = HERE / "peers" / "requirements.txt", PEERS / "installed.txt"
    if not PEER_PYTHON and (not stamp.exists() or stamp.read_text() != requirements.read_text()):
        print(f"Installing the peers in {PEERS}", flush=True)
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
        subprocess.run([PEERS / "bin" / "pip", "install", "--quiet", "-r", requirements], check=True)
        stamp.write_text(requirements.read_text())


def command(workload, *arguments):
    chosen = f"experiment={workload.experiment}", f"hardware={workload.device}", *workload.overrides
    return pinned(workload.cores, sys.executable, "-m", "rlsweep", "-cd", HERE / "workloads", *chosen, *arguments)


def pinned(cores, *arguments):
    return ["taskset", "--cpu-list", ",".join(map(str, cores)), *arguments]


def resolved_config(workload):
    shown = subprocess.run(command(workload, "--cfg", "job", "--resolve"), check=True, capture_output=True)
    return yaml.safe_load(shown.stdout)


def time_ours(workload, whole, *overrides):
    """With logging, evaluation and checkpoints on. Unless `whole`, it is stopped at the end of the window."""
    first, last = workload.window
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"cwd": folder, "env": ENVIRONMENT, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        # As on any day but the first, the kernels are compiled and the MLflow store exists.
        warm_up = "total_steps=300", "evaluation.episodes=1", "evaluation.times=1", "evaluation.max_episode_steps=2"
        warm_up += ("algorithm.warm_up_steps=200",) * workload.experiment.startswith(("dqn", "sac"))
        warm_up += ("algorithm.population=11", "algorithm.elite_episodes=1") * workload.experiment.endswith("ga")
        subprocess.run(command(workload, *warm_up, *overrides), check=True, **quiet)
        start = time.perf_counter()
        if not whole:
            overrides = (*overrides, f"log_every={(last - first) // 10}")
        process = subprocess.Popen(command(workload, "-m", f"seed=range({workload.seeds})", *overrides), **quiet)
        while not whole and process.poll() is None and _least_step(folder) < last:
            time.sleep(1)
        if not whole:
            process.terminate()
        if process.wait() and whole:
            raise RuntimeError(f"rlsweep failed on {workload.experiment}")
        seconds = time.perf_counter() - start
        runs = [[row for row in run.metrics() if first <= row["step"] <= last] for run in _runs(folder)]
    steps = sum(rows[-1]["step"] - rows[0]["step"] for rows in runs)
    return Timing(
        seconds, steps / (max(rows[-1]["timestamp"] for rows in runs) - min(rows[0]["timestamp"] for rows in runs))
    )


def _runs(folder):
    return [run for sweep in sweeps_in(Path(folder) / "runs")[1:] for run in sweep.runs()]


def _least_step(folder):
    return min((max((row["step"] for row in run.metrics()), default=0) for run in _runs(folder)), default=0)


def time_peer(peer, workload):
    """The better of one process on all the cores and a process on each."""
    if peer in PUBLISHED:
        return Timing(math.nan, PUBLISHED[peer])
    if peer in OUR_OWN:
        return time_ours(workload._replace(**OUR_OWN[peer]), whole=False)
    config = resolved_config(workload)
    together, apart = [workload.cores], [[core] for core in workload.cores]
    if peer == "bare physics":
        arrangements = [apart]
    elif workload.seeds == 1:
        arrangements = [together]
    else:  # SB3 and SBX train one seed at a time, so a process on each core always wins
        arrangements = [together, apart] if peer == "rejax" else [apart]
    timings = [_time_arrangement(peer, config, workload, cores) for cores in arrangements]
    return Timing(min(timing.seconds for timing in timings), max(timing.steps_per_second for timing in timings))


def _time_arrangement(peer, config, workload, arrangement):
    script, library = PEER_SCRIPTS[peer]
    start, processes = time.perf_counter(), []
    for index, cores in enumerate(arrangement):
        seeds = list(range(workload.seeds))[index :: len(arrangement)]
        order = {"library": library, "config": config, "seeds": seeds, "cores": len(cores), "window": workload.window}
        order |= {"subprocesses": True} if "subprocesses" in peer else {}
        arguments = [PEER_PYTHON or PEERS / "bin" / "python", HERE / "peers" / f"{script}.py", json.dumps(order)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        elsewhere = tempfile.gettempdir()  # for its logs
        processes.append(subprocess.Popen(pinned(cores, *arguments), env=ENVIRONMENT, cwd=elsewhere, **pipes))
    speed = 0
    for process in processes:
        output, errors = process.communicate()
        if process.returncode:
            raise RuntimeError(f"{peer} failed:\n{errors.decode()}")
        speed += json.loads(output.splitlines()[-1])["steps_per_second"]
    # SB3 and SBX run only the window; their time for the whole workload follows from its speed, without start-up.
    seconds = time.perf_counter() - start if peer == "rejax" else workload.seeds * config["total_steps"] / speed
    return Timing(seconds, speed)
