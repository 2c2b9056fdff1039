"""Where Hydra hands over: the main function, the sweeper and the launcher.

The sweeper checks every job and writes its folder, so that a launcher, ours or a stock one, only has folders to train.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import chdir, nullcontext, suppress
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.experimental.callback import Callback
from hydra.plugins.launcher import Launcher
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, read_write

from rlsweep.config.arguments import typed_for_sweep
from rlsweep.config.compose import plan_single_run
from rlsweep.config.explain import exit_on_bad_input
from rlsweep.config.planner import plan_grid
from rlsweep.config.schema import parse_settings
from rlsweep.config.users_files import read_users_files_strictly
from rlsweep.errors import Unfinished, UsageError
from rlsweep.parallel import processes
from rlsweep.settings import dotted
from rlsweep.store.run import RunFolder
from rlsweep.store.sweep import SweepFolder
from rlsweep.sweep.dispatch import train_runs
from rlsweep.sweep.session import exit_unless_finished, sweep_session
from rlsweep.training import torchrun
from rlsweep.training.job import Job

_FOR_EACH_JOB = {"sweep.subdir": ".", "output_subdir": None}
_ONE_MACHINE = "batched", "basic"  # launchers whose runs can be made to take turns


def train(config: DictConfig) -> None:
    """One job: a command without -m, or a job of a stock launcher."""
    settings, finished = HydraConfig.get(), True
    with exit_on_bad_input():  # here too, or Hydra adds a line of its own
        try:
            _train(config, settings)
        except Unfinished:
            finished = False
    if not finished and settings.callbacks:
        raise Unfinished("the run did not finish")  # which is how they learn of it
    if not finished and settings.mode != RunMode.MULTIRUN:
        sys.exit(1)


def _train(config: DictConfig, settings: Any) -> None:
    if settings.mode == RunMode.MULTIRUN:
        train_runs(runs := [_planned_runs(settings)[settings.job.num]], bars=False)
        return exit_unless_finished(runs)
    folder = Path(settings.runtime.output_dir)
    try:
        run = plan_single_run(config, settings, GlobalHydra.instance().config_loader())
        if torchrun.rank():
            return _act(run.job)
        with sweep_session(folder, [run], Path(settings.runtime.cwd)) as sweep:
            train_runs(sweep.runs())
    finally:
        with suppress(OSError):
            folder.rmdir()  # Hydra made it before the config was checked, and it is empty if that failed


def _act(job: Job) -> None:
    torchrun.check(job.hardware)
    actor = processes.Worker("rlsweep.training.worker:act", job)
    try:
        if cause := actor.receive() or actor.death:
            sys.exit(f"Actor {torchrun.rank()} stopped: {cause}")
    finally:
        processes.stop([actor], seconds=0)  # it has nothing to save


def run_hydra(task: Callable[[DictConfig], None] = train) -> None:
    plugins = Plugins.instance()  # scans first, because its scan replaces the classes of a module already imported
    from hydra_plugins.rlsweep_plugins import BatchedLauncher, GridSweeper, TuningSweeper

    for plugin in GridSweeper, TuningSweeper, BatchedLauncher:
        plugins.register(plugin)  # the scan misses an editable install
    read_users_files_strictly()
    hydra.main(config_path="pkg://rlsweep_conf", config_name="config", version_base="1.3")(task)()


def _typed(master: DictConfig, arguments: Sequence[str]) -> Sequence[str]:
    """Refuses what only a launcher that runs jobs one by one could honour."""
    settings = master.hydra
    if settings.runtime.choices["hydra/launcher"] == "batched":
        asked = [key for key, usual in _FOR_EACH_JOB.items() if _raw(settings, key) != usual]
        asked += [f"callbacks.{name}" for name, each in settings.callbacks.items() if _follows_jobs(each)]
        for key in asked:
            raise UsageError(f"hydra.{key} needs jobs that run one by one. Add hydra/launcher=basic, or joblib.")
    return typed_for_sweep or arguments


def _raw(settings: DictConfig, key: str) -> Any:
    return dotted(cast(dict[str, Any], OmegaConf.to_container(settings)))[key]


def _follows_jobs(callback: DictConfig) -> bool:
    kind = hydra.utils.get_object(callback["_target_"])
    return any(getattr(kind, name, None) is not getattr(Callback, name) for name in ("on_job_start", "on_job_end"))


def sweep(
    master: DictConfig, defaults: Sequence[str], arguments: Sequence[str], loader: Any, launcher: Launcher
) -> Sequence[JobReturn]:
    runs = plan_grid(master, defaults, _typed(master, arguments), loader)
    if runs[0].job.hardware.executor and master.hydra.runtime.choices["hydra/launcher"] != "batched":
        raise UsageError("hardware=slurm submits the jobs itself, so it takes no other launcher.")
    in_parallel = runs[0].job.hardware.executor or master.hydra.runtime.choices["hydra/launcher"] not in _ONE_MACHINE
    if in_parallel and len(exclusive := [run for run in runs if run.job.isolation == "exclusive"]) > 1:
        name = exclusive[0].job.environment.name
        raise UsageError(f"Only one copy of {name} can exist at a time, so use the default launcher and hardware.")
    if in_parallel and any("__main__" in str(run.config) for run in runs):
        raise UsageError("What a notebook or a script defines cannot reach Slurm or joblib. Move it into a module.")
    if torchrun.rank() is not None:
        raise UsageError("Under torchrun, a command trains one run. Leave out -m.")
    with sweep_session(Path(master.hydra.sweep.dir), runs, Path(master.hydra.runtime.cwd)) as folder:
        with read_write(master.hydra):
            master.hydra.sweep.dir = str(folder.path)  # not the new one that Hydra named, if the sweep is continued
        where = f"hydra.sweep.dir={QuotedString(str(folder.path), Quote.single).with_quotes()}"
        with (
            nullcontext()
            if master.hydra.runtime.choices["hydra/launcher"] == "batched"
            else processes.stopping_workers_first()
        ):
            results = launcher.launch([(*run.overrides, where) for run in runs], initial_job_idx=0)
        train_runs(folder.planned_runs()[len(runs) :])  # seeds that were added since
        for result in results:
            if not isinstance(result._return_value, Unfinished):  # which the session will report
                _ = result.return_value  # raises what the job raised
    return results


def tune(
    master: DictConfig, defaults: Sequence[str], arguments: Sequence[str], loader: Any, settings: dict[str, Any]
) -> None:
    from rlsweep.sweep.tuning import study
    from rlsweep.sweep.tuning.settings import StudySettings

    if master.hydra.runtime.choices["hydra/launcher"] != "batched":
        raise UsageError("hydra/sweeper=tune trains each batch of trials together, so it takes no other launcher.")
    if master.hydra.job.chdir:
        raise UsageError("hydra.job.chdir does not work with hydra/sweeper=tune.")
    study.tune(
        master,
        defaults,
        _typed(master, arguments),
        loader,
        parse_settings(StudySettings, settings, "hydra.sweeper."),
    )


def launch(master: DictConfig, jobs: Sequence[Sequence[str]], first: int) -> Sequence[JobReturn]:
    runs = _planned_runs(master.hydra)[first : first + len(jobs)]
    with chdir(runs[0].path.parent) if master.hydra.job.chdir else nullcontext():
        train_runs(runs)
    return [JobReturn(overrides=list(overrides), status=JobStatus.COMPLETED) for overrides in jobs]


def _planned_runs(settings: Any) -> list[RunFolder]:
    sweep = SweepFolder(Path(settings.runtime.cwd) / settings.sweep.dir)
    if not sweep.exists:
        raise UsageError("Only hydra/sweeper=grid or tune can run a sweep. Any launcher works with grid.")
    return sweep.planned_runs()
