"""A learner and its actors under torchrun, on two hosts made of network namespaces. Needs root and iproute2."""

import os
import subprocess
import sys

import psutil
import pytest

import commands
from commands import last_sweep, results

pytestmark = pytest.mark.system

JOB = "algorithm=a2c", "total_steps=1e5", "checkpoint_seconds=0.2"
DISTRIBUTED = "hardware=distributed", "hardware.actors=2", "hardware.interface=wire", "hardware.actor_timeout=60"


@pytest.fixture
def hosts():
    names = [f"rlsweep-{os.getpid()}-{number}" for number in (1, 2)]
    script = "; ".join(f"ip netns add {name}" for name in names)
    script += f"; ip link add wire netns {names[0]} type veth peer wire netns {names[1]}"
    for number, name in enumerate(names, 1):
        script += f"; ip -n {name} address add 192.0.2.{number}/24 dev wire"
        script += f"; ip -n {name} link set wire up; ip -n {name} link set lo up"
    try:
        subprocess.run(["bash", "-ec", script], check=True)
        yield names
    finally:
        for name in names:
            for pid in processes_on(name):
                psutil.Process(pid).kill()
            subprocess.run(["ip", "netns", "delete", name])


def processes_on(host):
    return list(map(int, subprocess.run(["ip", "netns", "pids", host], capture_output=True).stdout.split()))


def launch(hosts, folder):
    """The learner is alone on the first host, and the second has two actors."""
    launched = []
    for rank, host in enumerate(hosts):
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", f"--node-rank={rank}"]
        torchrun += [f"--nproc-per-node={rank + 1}", "--master-addr=192.0.2.1", "--master-port=29500"]
        command = ["ip", "netns", "exec", host, *torchrun, "-m", "rlsweep", *JOB, *DISTRIBUTED]
        launched.append(subprocess.Popen(command, cwd=folder, stdout=-1, stderr=subprocess.STDOUT, text=True))
    return launched


def test_a_killed_actor_is_named_and_the_same_commands_end_as_one_process_would(hosts, tmp_path):
    learner, actors = launch(hosts, tmp_path)
    commands.wait_until(lambda: list(tmp_path.glob("runs/*/*/checkpoints/resume-*.pt")))
    max(map(psutil.Process, processes_on(hosts[1])), key=lambda process: len(process.parents())).kill()
    assert "failed: its connection closed" in learner.communicate(timeout=120)[0]
    assert "killed by SIGKILL" in actors.communicate(timeout=120)[0]
    commands.wait_until(lambda: not any(map(processes_on, hosts)), 30)

    for process in launch(hosts, tmp_path):
        output = process.communicate(timeout=240)[0]
        assert process.returncode == 0, output
    (continued,) = last_sweep(tmp_path).runs()
    assert "continuing from step" in continued.log_path.read_text()
    commands.run(tmp_path, *JOB)
    assert results(continued) == results(last_sweep(tmp_path).runs()[0])
