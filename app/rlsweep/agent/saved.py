"""Finding a saved agent, and rebuilding its policy."""

import dataclasses
import functools
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlsweep.accelerate import new_backend
from rlsweep.config.later_overrides import with_evaluation_overrides
from rlsweep.config.schema import as_config, parse_job
from rlsweep.envs import Spaces
from rlsweep.envs.plain_spaces import from_plain
from rlsweep.envs.stand_in import StandIn
from rlsweep.errors import UsageError
from rlsweep.loading import load_class
from rlsweep.nn import Policy
from rlsweep.store import checkpoints
from rlsweep.store.address import Address
from rlsweep.store.run import RunFolder
from rlsweep.training.building import group_of
from rlsweep.training.finding import Which, find_checkpoint
from rlsweep.training.job import Job


@dataclass(frozen=True)
class Saved:
    name: str
    job: Job
    step: int
    rows: dict[str, Any]
    run: RunFolder | None = None
    run_id: str | None = None
    address: Address | None = None

    @classmethod
    def find(
        cls, where: str | Path, which: Which | None = None, runs_dir: str | Path = "runs", playing: bool = True
    ) -> Saved:
        """Unless it is for `playing` its environment, the job has a stand-in with the checkpoint's own spaces."""
        with tempfile.TemporaryDirectory() as downloads:
            path, run, run_id, address = find_checkpoint(where, which, Path(runs_dir), Path(downloads))
            content = checkpoints.load_agent(path)
        config, spaces = content["config"], None if playing else content.get("spaces")
        stand_in = StandIn(config["environment"]["name"], from_plain(spaces), str(where)) if spaces else None
        return cls(path.stem, parse_job(config, stand_in), content["step"], content["state"], run, run_id, address)

    def evaluated(self, **settings: Any) -> Saved:
        """With other settings of evaluation. None keeps the run's own."""
        changes = {name: value for name, value in settings.items() if value is not None}
        job = dataclasses.replace(self.job, evaluation=dataclasses.replace(self.job.evaluation, **changes))
        return dataclasses.replace(self, job=job)

    def overridden(self, overrides: Sequence[str]) -> Saved:
        """With the settings of evaluation that these overrides give."""
        config = with_evaluation_overrides(as_config(self.job), overrides)
        return dataclasses.replace(self, job=parse_job(config)) if overrides else self

    @functools.cached_property
    def spaces(self) -> Spaces:
        return self.job.environment.declared_spaces()

    def policy(self, tuned: bool = True) -> Policy:
        return policy_of([self], tuned)

    def in_mlflow(self) -> tuple[Address, str]:
        from rlsweep.tracking.agents import run_id_of

        if self.address and self.run_id:
            return self.address, self.run_id
        if self.address and self.run:
            return self.address, run_id_of(self.address, self.run)
        raise UsageError("A checkpoint outside its run's folder has no MLflow run.")


def policy_of(agents: Sequence[Saved], tuned: bool = True) -> Policy:
    """Of agents that could train as one group. On the CPU and in fp32, wherever they were trained."""
    backend = new_backend(tuned=tuned, record=False)  # users copy agents and share them between threads
    group = group_of([saved.job for saved in agents], backend, spaces=agents[0].spaces)
    policy = load_class(agents[0].job.trainer, "algorithm._target_").new_policy(group)
    for run, saved in enumerate(agents):
        checkpoints.restore(policy.state, run, saved.rows)
    return policy
