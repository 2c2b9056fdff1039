"""Other people's machines."""

import os
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import numba
import psutil
import pytest
import torch

import commands
import rlsweep
from commands import QUICK, last_sweep, summary
from jobs import assert_identical, job, rows, train, trainer_for
from rlsweep.sweep import limits

TINY = "total_steps=64", *QUICK


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/slurm/job/step",
            {"slurm/job/cpu.max": "50000 100000", "slurm/memory.max": "4096", "cpu.max": "max 100000"},
        ),
        ("0::/user.slice/run", {"user.slice/run/cpu.max": "100000 100000", "user.slice/run/memory.high": "4096"}),
        (
            "4:memory:/job\n3:cpu,cpuacct:/job\n1:name=systemd:/",
            {
                "memory/job/memory.limit_in_bytes": "4096",
                "cpu/job/cpu.cfs_quota_us": "900",
                "cpu/job/cpu.cfs_period_us": "1000",
            },
        ),
    ],
)
def test_limits_below_the_root_cgroup_are_read(membership, files, tmp_path, monkeypatch):
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "_allowed", lambda: range(8))
    assert (limits.cores(), limits.memory()) == (1, 4096)


@pytest.mark.parametrize(("others", "spare"), [(0, 4), (0.2, 4), (0.5, 3), (1, 3), (2, 2), (4, 1)])
def test_cores_that_others_keep_busy_are_not_spare(others, spare, monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(limits, "_allowed", lambda: range(4))
    monkeypatch.setattr(time, "monotonic", lambda: clock.now)
    monkeypatch.setattr(psutil, "cpu_times", lambda **_: [SimpleNamespace(user=clock.now * others / 4, system=0)] * 4)
    cores, clock.now = limits.SpareCores(), 1000
    assert cores.count() == spare


def test_giving_up_threads_midway_changes_no_bit():
    one = job("algorithm=sac", "environment=pendulum", "algorithm.warm_up_steps=10")
    steady, changing = trainer_for(one, threads=2), trainer_for(one, threads=2)
    train(steady, 30)
    for steps, cores in (15, 2), (25, 1), (30, 2):
        changing._replay._backend.keep_to(cores)
        train(changing, steps)
        assert numba.get_num_threads() == min(cores, numba.config.NUMBA_NUM_THREADS) and torch.get_num_threads() == 1
    assert_identical(rows(steady.state, 0), rows(changing.state, 0))


@pytest.mark.slow
def test_a_long_tmpdir(tmp_path):
    (long := tmp_path / ("x" * 120)).mkdir()
    commands.run(tmp_path, "algorithm=a3c", *TINY, TMPDIR=str(long))


@pytest.mark.slow
def test_kernels_compiled_for_a_generic_cpu(tmp_path):
    variables = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    commands.run(
        tmp_path, "network.hidden=[128,128]", "hardware.precision=bf16", "hardware.cores=1", *TINY, **variables
    )


@pytest.mark.slow
@pytest.mark.skipif(
    subprocess.run("unshare -Urm true", shell=True, capture_output=True).returncode, reason="needs namespaces"
)
def test_a_read_only_installation_and_home(tmp_path):
    (tmp_path / "home").mkdir(), (tmp_path / "tmp").mkdir()
    folders = Path(rlsweep.__file__).parent, tmp_path / "home"
    script = (
        "".join(f"mount --bind -o ro '{folder}' '{folder}' && " for folder in folders)
        + f"{commands.RLSWEEP} {' '.join(TINY)}"
    )
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "MPL", "NUMBA_"))}
    variables |= {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "tmp")}
    done = subprocess.run(
        ["unshare", "-Urm", "bash", "-c", script], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0 and "Matplotlib" not in done.stderr, done.stderr
    assert list(tmp_path.glob("tmp/rlsweep-*/kernels-*/*/*.nbi"))


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "workers"), [("async_q", 18), ("a3c", 36)])
def test_many_asynchronous_workers(algorithm, workers, tmp_path):
    commands.run(
        tmp_path, f"algorithm={algorithm}", f"algorithm.workers={workers}", "algorithm.num_envs=1", "total_steps=500"
    )
    assert summary(last_sweep(tmp_path))["seeds"].tolist() == [1]
