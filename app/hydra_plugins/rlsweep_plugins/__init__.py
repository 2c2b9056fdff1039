"""Hydra accepts plugins only from this namespace. Every Hydra app imports it, so the work is in rlsweep.sweep."""

from collections.abc import Sequence
from typing import Any

from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn
from hydra.plugins.launcher import Launcher
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class GridSweeper(Sweeper):
    def __init__(self, params: dict[str, Any] | None) -> None:
        self._params = [f"{key}={values}" for key, values in (params or {}).items()]

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self._master, self._loader = config, hydra_context.config_loader
        self._launcher = Plugins.instance().instantiate_launcher(
            hydra_context=hydra_context, task_function=task_function, config=config
        )

    def sweep(self, arguments: list[str]) -> Sequence[JobReturn]:
        from rlsweep.sweep import hydra_app

        return hydra_app.sweep(self._master, self._params, arguments, self._loader, self._launcher)


class TuningSweeper(GridSweeper):
    def __init__(self, params: dict[str, Any] | None, **settings: Any) -> None:
        GridSweeper.__init__(self, params)  # Hydra runs this module twice, which super() would trip over
        self._settings = settings

    def sweep(self, arguments: list[str]) -> Sequence[JobReturn]:
        from rlsweep.sweep import hydra_app

        hydra_app.tune(self._master, self._params, arguments, self._loader, self._settings)
        return []


class BatchedLauncher(Launcher):
    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self._master = config

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        from rlsweep.sweep import hydra_app

        return hydra_app.launch(self._master, job_overrides, initial_job_idx)
