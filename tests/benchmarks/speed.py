"""rlsweep beside its peers on the same workloads.

Words pick the rows whose names contain one. Overrides, such as hardware.precision=fp32, apply to rlsweep alone.
With the word gpu, they pick among the rows that need one.
"""

import functools
import sys
import time
from typing import NamedTuple

from contenders import CORES, Workload, install_peers, time_ours, time_peer, words_and_overrides

from rlsweep.envs import LiftSim
from rlsweep.envs.liftsim.parts import DAY
from rlsweep.streams import Streams


class Row(NamedTuple):
    name: str
    workload: Workload
    whole_command: bool
    peers: tuple[str, ...]


ONE_PPO_RUN = Workload("ppo_cartpole", 1, (10_000, 90_000))
SMALL_SAC = Workload("sac_pendulum", 1, (8_000, 18_000), cores=tuple(CORES[:1]))
SMALL_PPO = Workload("ppo_pendulum", 1, (327_680, 573_440), cores=SMALL_SAC.cores)
LIFTS = Workload("liftsim_a2c", 1, (50_000, 550_000), overrides=("environment.staggered=true",))  # not just the night
ROWS = [
    Row("PPO CartPole, 16 seeds x 100k", Workload("ppo_cartpole", 16, (5_000, 45_000)), True, ("rejax", "SB3")),
    Row("A2C CartPole, 16 seeds x 500k", Workload("a2c_cartpole", 16, (10_000, 110_000)), True, ("rejax", "SB3")),
    Row("PPO CartPole, one run", ONE_PPO_RUN, True, ("rejax",)),
    Row("PPO CartPole, one run", ONE_PPO_RUN, False, ("rejax", "SBX", "SB3")),
    Row("DQN CartPole, 8 seeds", Workload("dqn_cartpole", 8, (2_560, 15_360)), False, ("rejax", "SBX", "SB3")),
    Row("SAC Pendulum, one core", SMALL_SAC, False, ("RLtools",)),
    Row("PPO Pendulum, one core", SMALL_PPO, False, ("RLtools",)),
    Row("A2C Pong", Workload("a2c_pong", 1, (1_600, 21_600)), False, ("SB3",)),
    Row("PPO Pong", Workload("ppo_pong", 1, (1_024, 11_264)), False, ("SB3",)),
    Row("DQN Pong", Workload("dqn_pong", 1, (1_500, 4_500)), False, ("SB3",)),
    Row("PPO HalfCheetah", Workload("ppo_half_cheetah", 1, (4_096, 24_576)), False, ("SBX", "SB3")),
    Row("SAC HalfCheetah", Workload("sac_half_cheetah", 1, (2_000, 5_000)), False, ("SBX", "SB3")),
    Row("GA HalfCheetah", Workload("cheetah_ga", 1, (2_300_000, 4_600_000)), False, ("bare physics",)),
    Row("A2C LiftSim", LIFTS, False, ("published, on 5 CPUs",)),
    Row("Two actors, 1 ms steps", Workload("a2c_slow", 1, (2_000, 12_000), "distributed"), False, ("one actor",)),
    Row("A3C CartPole, two workers", Workload("a3c_cartpole", 1, (50_000, 450_000)), False, ("one worker",)),
]


def untuned(name, experiment, window, *overrides, peers=("SB3",)):
    return Row(f"Untuned: {name}", Workload(experiment, 1, window, "cpu", overrides), False, peers)


def gymnasium(name):
    return "environment=gymnasium", f"environment.id={name}"


def with_gymnasium(pendulum):
    return pendulum._replace(overrides=gymnasium("Pendulum-v1"))


WIDE, MANY = "network.hidden=[1024,1024]", ("algorithm.num_envs=1024", "total_steps=1e7")
EIGHT, BOTH_SB3S = ("algorithm.num_envs=8", "algorithm.rollout_steps=32"), ("SB3", "SB3 with subprocesses")
CAMERA, MINATAR = gymnasium("camera_envs:Camera"), gymnasium("minatar.gym:MinAtar/Breakout-v1")
ROWS += [
    untuned("A2C, 1 ms steps", "a2c_slow", (4_000, 10_000), peers=BOTH_SB3S),
    untuned(
        "DQN, 1 ms steps", "dqn_cartpole", (4_096, 10_240), *gymnasium("toy_envs:Busy-v0"), *EIGHT, peers=BOTH_SB3S
    ),
    untuned("A2C, a game that scrolls", "a2c_pong", (1_600, 9_600), "environment=atari", "environment.game=riverraid"),
    untuned("A2C, 1 environment", "a2c_cartpole", (1_000, 11_000), "algorithm.num_envs=1"),
    untuned("A2C, 1,024 environments", "a2c_cartpole", (51_200, 512_000), *MANY),
    untuned("PPO, 1,024 environments", "ppo_cartpole", (32_768, 131_072), *MANY, "algorithm.epochs=4"),
    untuned("DQN, 1,024 environments", "dqn_cartpole", (51_200, 256_000), *MANY, "algorithm.rollout_steps=4"),
    untuned("PPO, Dict observations", "ppo_cartpole", (2_560, 23_040), *gymnasium("toy_envs:Keyed-v0")),
    untuned("PPO, a camera and sensors", "ppo_cartpole", (512, 2_560), *CAMERA, "algorithm.epochs=4"),
    untuned("DQN, a camera and sensors", "dqn_cartpole", (1_280, 2_816), *CAMERA),
    untuned("PPO, MinAtar", "ppo_cartpole", (2_560, 12_800), *MINATAR, "algorithm.epochs=4"),
    untuned("DQN, MinAtar", "dqn_cartpole", (1_280, 3_840), *MINATAR),
    untuned("PPO, LSTM", "ppo_cartpole", (1_024, 6_144), "network=lstm"),
    untuned("PPO, 1,024 wide", "ppo_cartpole", (512, 3_072), WIDE),
    untuned("DQN, LunarLander", "dqn_cartpole", (2_560, 7_680), *gymnasium("LunarLander-v3")),
    untuned("DQN, 1,024 wide", "dqn_cartpole", (1_280, 3_840), WIDE),
    untuned("SAC, 64 wide", "sac_half_cheetah", (1_200, 2_200), *gymnasium("Pendulum-v1"), "network.hidden=[64,64]"),
    Row("Untuned: SAC, Gymnasium's Pendulum, one core", with_gymnasium(SMALL_SAC), False, ("RLtools",)),
    Row("Untuned: PPO, Gymnasium's Pendulum, one core", with_gymnasium(SMALL_PPO), False, ("RLtools",)),
    untuned("SAC, 1,024 wide", "sac_half_cheetah", (1_010, 1_110), WIDE),
]
GPU_ROWS = [
    Row("GPU: PPO CartPole, 256 seeds", Workload("ppo_cartpole", 256, (1_024, 3_072), "cuda"), True, ("SB3",)),
    Row("GPU: SAC HalfCheetah", Workload("sac_half_cheetah", 1, (1_200, 2_400), "cuda"), False, ("SB3",)),
    Row("GPU: DQN Pong", Workload("dqn_pong", 1, (1_500, 4_500), "cuda"), False, ("SB3",)),
    Row("GPU: PPO Pong", Workload("ppo_pong", 1, (5_120, 15_360), "cuda"), False, ("SB3",)),
]


def time_liftsim():
    """Building steps a second on one core: whole days of random commands, with the published observations."""
    settings = LiftSim("liftsim", 10, 4, "daily", "baseline", 1, (1, 1, 1), staggered=True, start_hour=0)
    envs, chance = settings.make(1, 25, 1), Streams([0], "benchmark")
    envs.reset(chance)
    actions, start = chance.integers(22, 1000, 100, 1).swapaxes(0, 1), time.perf_counter()
    for step in range(DAY):
        envs.step(actions[step % 1000])
    return 25 * DAY / (time.perf_counter() - start)


def main(arguments):
    words, overrides = words_and_overrides(arguments)
    install_peers()
    time_peer_once = functools.cache(time_peer)
    print(f"On {len(CORES)} cores. A ratio above 1 means that rlsweep is faster.\n")
    print("| Workload | Measure | rlsweep | Peer | Theirs | Ratio |\n|---|---|---|---|---|---|")
    if not words or any(word.lower() in "liftsim" for word in words):
        speed = time_liftsim()
        print(
            f"| LiftSim alone | steps/s a core | {speed:,.0f} | the original, on Zen 5 | 8,700 | {speed / 8700:.2f} |"
        )
    rows, words = GPU_ROWS if "gpu" in words else ROWS, [word for word in words if word != "gpu"]
    for row in rows:
        if words and not any(word.lower() in row.name.lower() for word in words):
            continue
        ours = time_ours(row.workload, row.whole_command, *overrides)
        for peer in row.peers:
            theirs = time_peer_once(peer, row.workload)
            if row.whole_command:
                cells = "whole command", f"{ours.seconds:.1f} s", peer, f"{theirs.seconds:.1f} s"
                ratio = theirs.seconds / ours.seconds
            else:
                cells = "steps/s", f"{ours.steps_per_second:,.0f}", peer, f"{theirs.steps_per_second:,.0f}"
                ratio = ours.steps_per_second / theirs.steps_per_second
            print(f"| {row.name} | {' | '.join(cells)} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
