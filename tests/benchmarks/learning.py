"""Checks that presets and defaults learn, on seeds that they were not tuned on. Words pick the checks to run.

Those with a time limit take an hour or two in all, so they run only when a word asks for them.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from rlsweep.store.run import EVAL_RETURN
from rlsweep.store.sweep import sweeps_in

RUNS = Path("runs")


class Check(NamedTuple):
    algorithm: str
    environment: str
    target: float
    seeds: int = 5
    must_reach: int = 3
    """How many seeds must reach the target; 3 of 5 is the median."""
    minutes: float | None = None
    first_seed: int = 500
    """The preset was tuned on seeds below this."""
    steps: int | None = None


CHECKS = [
    Check("a2c", "cartpole", 475),
    Check("ppo", "cartpole", 475),
    Check("dqn", "cartpole", 475, seeds=10, must_reach=9, first_seed=8400),
    Check("a2c", "acrobot", -100),
    Check("ppo", "acrobot", -100),
    Check("dqn", "acrobot", -100),
    Check("a2c", "mountain_car", -130),
    Check("ppo", "mountain_car", -130),
    Check("dqn", "mountain_car", -130),
    Check("a2c", "pendulum", -200),
    Check("ppo", "pendulum", -200),
    Check("ppo", "lunar_lander", 200),
    Check("sac", "pendulum", -200),
    Check("a3c", "cartpole", 475),
    Check("ppo", "liftsim", -70, must_reach=5, minutes=25, first_seed=8600),  # the rule scores about -77
    Check("ppo", "economy", 39_500, must_reach=4, minutes=10, first_seed=8510),
    Check("async_q", "economy", 34_800, must_reach=4, minutes=30, first_seed=8510),
    Check("ppo", "half_cheetah", 4000, seeds=3, must_reach=2),
    Check("sac", "half_cheetah", 9000, seeds=1, must_reach=1, minutes=60, first_seed=102),
    Check("ga", "half_cheetah", 4000, must_reach=4, minutes=50, first_seed=8500),
    Check("a2c", "pong", 18, seeds=3, minutes=90, first_seed=8700),
    Check("dqn", "pong", 18, seeds=3, minutes=120, first_seed=8700),
    Check("a2c", "breakout", 30, seeds=1, must_reach=1, minutes=30),
    # With no preset. PPO's MuJoCo targets are RL Baselines3 Zoo's scores, on v3 of the tasks.
    Check("ppo", "hopper", 2410, minutes=30, first_seed=8120),
    Check("ppo", "Walker2d-v5", 3479, minutes=30, first_seed=8120),
    Check("ppo", "Ant-v5", 1327, minutes=40, first_seed=8120),
    Check("ppo", "LunarLanderContinuous-v3", 200, minutes=30, first_seed=8120),
    Check("xqc", "half_cheetah", 7000, seeds=3, must_reach=2, minutes=40, first_seed=8220),
    Check("xqc", "hopper", 2000, seeds=3, must_reach=2, minutes=40, first_seed=8220),
    Check("xqc", "Walker2d-v5", 3000, seeds=3, must_reach=2, minutes=40, first_seed=8220),
    Check("xqc", "MountainCarContinuous-v0", 90, seeds=3, must_reach=2, minutes=15, first_seed=7420, steps=20_000),
]


def passes(check):
    task = f"gymnasium environment.id={check.environment}" if "-v" in check.environment else check.environment
    pair = f"algorithm={check.algorithm} environment={task}".split() + [f"total_steps={check.steps}"] * bool(
        check.steps
    )
    seeds = f"seed=range({check.first_seed},{check.first_seed + check.seeds})"
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "rlsweep", "-m", *pair, seeds, "name=learning"], check=True, capture_output=True
    )
    seconds = time.perf_counter() - start
    finals = [run.metrics()[-1] for run in sweeps_in(RUNS)[-1].runs()]
    scores = [final[EVAL_RETURN] for final in finals]
    reached = sum(score >= check.target for score in scores)
    passed = reached >= check.must_reach and (check.minutes is None or seconds <= 60 * check.minutes)
    cells = [check.environment, check.algorithm, f"{finals[0]['step']:,}", f"{statistics.median(scores):.1f}"]
    cells += [f"{min(scores):.1f}", f"{check.target}", f"{reached} of {check.seeds}", f"{seconds:.0f} s"]
    print(f"| {' | '.join(cells)} |{'' if passed else ' FAILED'}", flush=True)
    return passed


def wanted(check, words):
    return (
        any(word.lower() in f"{check.algorithm} {check.environment}".lower() for word in words)
        if words
        else not check.minutes
    )


if __name__ == "__main__":
    print(
        "| Environment | Algorithm | Steps | Median | Worst | Target | Seeds on target | Wall time |\n"
        + "|---" * 8
        + "|"
    )
    outcomes = [passes(check) for check in CHECKS if wanted(check, sys.argv[1:])]
    sys.exit(not all(outcomes))
