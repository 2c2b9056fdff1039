"""Where Hydra hands over: the main function, the sweeper and the launcher.

The sweeper checks every job and writes its folder, so that a launcher, ours or a stock one, only has folders to train.
"""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher
from hydra.types import RunMode
from omegaconf import DictConfig

from rlsweep.config.compose import plan_single_run, plan_sweep
from rlsweep.config.explain import exit_on_bad_input
from rlsweep.errors import UsageError
from rlsweep.processes import stopping_workers_first
from rlsweep.store.run import RunFolder
from rlsweep.store.sweep import SweepFolder
from rlsweep.sweep.scheduler import schedule
from rlsweep.sweep.session import sweep_session


@exit_on_bad_input()  # here too, or Hydra adds a line of its own
def train(config: DictConfig) -> None:
    """One job: a command without -m, or a job of a stock launcher."""
    settings = HydraConfig.get()
    launch_dir = Path(settings.runtime.cwd)
    if settings.mode == RunMode.MULTIRUN:
        schedule([_planned_runs(settings)[settings.job.num]], bars=False)
        return
    folder = Path(settings.runtime.output_dir)
    try:
        run = plan_single_run(config, settings, GlobalHydra.instance().config_loader())
        with sweep_session(folder, [run], launch_dir) as sweep:
            schedule(sweep.runs())
    finally:
        with suppress(OSError):
            folder.rmdir()  # Hydra made it before the config was checked, and it is empty if that failed


def run_hydra() -> None:
    plugins = Plugins.instance()  # scans first, because its scan replaces the classes of a module already imported
    from hydra_plugins.rlsweep_plugins import BatchedLauncher, GridSweeper

    plugins.register(GridSweeper)  # the scan misses an editable install
    plugins.register(BatchedLauncher)
    hydra.main(config_path="pkg://rlsweep_conf", config_name="config", version_base="1.3")(train)()


def sweep(master: DictConfig, arguments: Sequence[str], loader: Any, launcher: Launcher) -> Sequence[JobReturn]:
    runs = plan_sweep(master, arguments, loader)
    with sweep_session(Path(master.hydra.sweep.dir), runs, Path(master.hydra.runtime.cwd)):
        with nullcontext() if master.hydra.runtime.choices["hydra/launcher"] == "batched" else stopping_workers_first():
            results = launcher.launch([run.overrides for run in runs], initial_job_idx=0)
        for result in results:
            _ = result.return_value  # raises what the job raised
    return results


def launch(master: DictConfig, jobs: Sequence[Sequence[str]], first: int) -> Sequence[JobReturn]:
    schedule(_planned_runs(master.hydra)[first : first + len(jobs)])
    return [JobReturn(overrides=list(overrides), status=JobStatus.COMPLETED) for overrides in jobs]


def _planned_runs(settings: Any) -> list[RunFolder]:
    sweep = SweepFolder(Path(settings.runtime.cwd) / settings.sweep.dir)
    if not sweep.exists:
        raise UsageError("Only hydra/sweeper=grid can run a sweep. Any launcher works with it.")
    return [RunFolder(sweep.path / name) for name in sweep.record().runs]
