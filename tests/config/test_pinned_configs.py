"""The source experiments and the benchmark workloads must not drift when a default or a preset changes."""

from pathlib import Path

import pytest
import yaml

from jobs import job
from rlsweep.config.schema import as_config

WORKLOADS = Path(__file__).parents[1] / "benchmarks" / "workloads"
PINNED = yaml.safe_load(Path(__file__).with_name("pinned_configs.yaml").read_text())
NAMES = ["atari_a2c", "atari_dqn", "cheetah_ga", "economy_async", "liftsim_a2c"]
NAMES += sorted(path.stem for path in WORKLOADS.glob("experiment/*.yaml"))


def what_is_learned(name):
    config = as_config(job(f"experiment={name}", f"hydra.searchpath=['file://{WORKLOADS}']"))
    wanted = {key: config[key] for key in ("total_steps", "algorithm", "environment", "network", "evaluation")}
    return yaml.safe_load(yaml.safe_dump(wanted))


@pytest.mark.parametrize("name", NAMES)
def test_resolved_config(name):
    assert what_is_learned(name) == PINNED[name]
