"""Finding a saved agent, and rebuilding its policy."""

import dataclasses
import functools
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from rlsweep.accelerate import new_backend
from rlsweep.config.later_overrides import with_evaluation_overrides
from rlsweep.config.schema import as_config, parse_job
from rlsweep.envs import Spaces
from rlsweep.errors import UsageError
from rlsweep.loading import load_class
from rlsweep.nn import Policy
from rlsweep.store import checkpoints
from rlsweep.store.address import Address
from rlsweep.store.locate import runs_dir_of, sweep_and_runs
from rlsweep.store.run import RunFolder
from rlsweep.store.sweep import SweepFolder
from rlsweep.training.building import group_of
from rlsweep.training.job import Job

Which = Literal["latest", "best"]


@contextmanager
def _tracking_for_now() -> Iterator[None]:
    """Leaves the environment of the caller's process as it was."""
    before = dict(os.environ)
    try:
        from rlsweep import tracking

        tracking.set_variables()
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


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
    def find(cls, where: str | Path, which: Which | None = None, runs_dir: str | Path = "runs") -> "Saved":
        """`where` is a run's folder, a checkpoint file or an MLflow run id."""
        path = Path(where)
        if re.fullmatch("[0-9a-f]{32}", str(where)) and not path.exists():
            address = Address.of(Path(runs_dir), Path.cwd())
            with tempfile.TemporaryDirectory() as folder, _tracking_for_now():
                from rlsweep.tracking.agents import download_checkpoint

                saved = cls._read(download_checkpoint(address, str(where), which or "latest", Path(folder)))
            return dataclasses.replace(saved, run_id=str(where), address=address)
        if not path.is_file():
            sweep, runs = sweep_and_runs(path)
            if len(runs) != 1:
                raise UsageError(
                    f"{sweep.path} has {len(runs)} runs. Name one, such as {sweep.planned_runs()[0].path}."
                )
            if not (path := runs[0].checkpoint_path(which or "latest")).exists():
                raise UsageError(f"{runs[0].path} has no {which or 'latest'} checkpoint yet.")
        elif which not in (None, path.stem):
            raise UsageError(f"{path} is one checkpoint. Name its run's folder to choose the {which}.")
        saved, run = cls._read(path), RunFolder(path.resolve().parent.parent)
        if not ((sweep := SweepFolder(run.path.parent)).exists and run in sweep.runs()):
            return saved
        return dataclasses.replace(saved, run=run, address=Address.of(runs_dir_of(sweep), Path.cwd()))

    @classmethod
    def _read(cls, path: Path) -> "Saved":
        content = checkpoints.load(path)
        if "config" not in content:
            raise UsageError(f"{path} is for resuming. The agent is in latest.pt or best.pt.")
        return cls(path.stem, parse_job(content["config"]), content["step"], content["state"])

    def evaluated(self, **settings: Any) -> "Saved":
        """With other settings of evaluation. None keeps the run's own."""
        changes = {name: value for name, value in settings.items() if value is not None}
        job = dataclasses.replace(self.job, evaluation=dataclasses.replace(self.job.evaluation, **changes))
        return dataclasses.replace(self, job=job)

    def overridden(self, overrides: Sequence[str]) -> "Saved":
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
