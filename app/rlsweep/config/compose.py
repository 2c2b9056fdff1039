"""From Hydra's overrides to checked jobs, all before any of them starts."""

import copy
import dataclasses
import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hydra import compose, initialize_config_module
from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, OverrideType
from omegaconf import DictConfig, OmegaConf

from rlsweep import credentials
from rlsweep.config.grid import axes_of
from rlsweep.config.pairing import check_pairing, fitted_to_one_copy
from rlsweep.config.presets import NAMES_THE_TASK, check_preset
from rlsweep.config.schema import parse_job, stored_config
from rlsweep.config.users_files import keys_in_users_files
from rlsweep.errors import UsageError
from rlsweep.store.run import RunRecord
from rlsweep.training.job import Job

_SHOWN_APART = {"seed", "algorithm", "environment", *(f"environment.{key}" for key in NAMES_THE_TASK)}


@dataclass(frozen=True)
class PlannedRun:
    job: Job
    config: dict[str, Any]
    """As it is stored."""
    record: RunRecord
    choices: Mapping[str, str]
    """The option taken in each config group."""
    overrides: tuple[str, ...] = ()


def plan_single_run(config: DictConfig, hydra: Any, loader: ConfigLoader) -> PlannedRun:
    if "trials" in hydra.sweeper:
        raise UsageError("Tuning is a sweep. Add -m to run it.")
    if hydra.sweeper.get("params"):
        raise UsageError(f"This config sweeps {', '.join(hydra.sweeper.params)}. Add -m to run it.")
    return _plan(config, hydra, loader, swept={})


class Planner:
    """Turns a sweep's lists of overrides into checked jobs."""

    def __init__(self, master: DictConfig, loader: ConfigLoader) -> None:
        self._master, self._loader, self._groups = master, loader, set(loader.list_groups(""))
        parser = OverridesParser.create(config_loader=loader)
        self.parse = functools.cache(lambda line: parser.parse_overrides([line])[0])  # only the plural expands glob()
        self._composed = functools.cache(self._compose)

    def _compose(self, lines: tuple[str, ...]) -> DictConfig:
        config = self._loader.load_sweep_config(self._master, list(lines))
        for section in ("launcher", "sweeper"):
            if config.hydra[section] != self._master.hydra[section]:
                raise UsageError(f"The {section} cannot differ between the jobs of a sweep. Run them one by one.")
        HydraConfig.instance().set_config(config)
        return config

    def plan(self, jobs: Iterable[tuple[Sequence[str], Sequence[str]]]) -> list[PlannedRun]:
        """Each job is all its overrides, and those of them that are swept."""
        runs = _labelled([self._plan_job(lines, swept) for lines, swept in jobs])
        _check_sweep(runs, self._master.runs_dir)
        return runs

    def _plan_job(self, lines: Sequence[str], swept: Sequence[str]) -> PlannedRun:
        # Composing takes 40 ms, so jobs that differ in plain values share one composition.
        parse = self.parse
        plain = [line for line in swept if _sets_plain_value(parse(line), self._groups)]
        base = self._composed(tuple(line for line in lines if line not in plain))
        config = copy.deepcopy(OmegaConf.masked_copy(base, [str(key) for key in base if key != "hydra"]))
        OmegaConf.set_struct(config, True)
        for line in plain:
            OmegaConf.update(config, parse(line).key_or_group, parse(line).value())
        run = _plan(
            config, base.hydra, self._loader, {parse(line).key_or_group: line.partition("=")[2] for line in swept}
        )
        return dataclasses.replace(run, overrides=tuple(lines))


def plan_grid(master: DictConfig, arguments: Sequence[str], loader: ConfigLoader) -> list[PlannedRun]:
    """Every combination of the swept values, in the order of Hydra's basic sweeper."""
    planner = Planner(master, loader)
    axes = axes_of([planner.parse(argument) for argument in arguments])
    return planner.plan(
        (lines, [line for line, axis in zip(lines, axes, strict=True) if len(axis) > 1])
        for lines in itertools.product(*axes)
    )


def _sets_plain_value(override: Override, groups: set[str]) -> bool:
    return override.type == OverrideType.CHANGE and override.package is None and override.key_or_group not in groups


def _plan(config: DictConfig, hydra: Any, loader: ConfigLoader, swept: dict[str, str]) -> PlannedRun:
    plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    variables, choices = credentials.variables_in(str(config)), hydra.runtime.choices
    try:
        job = parse_job(plain)
        check_preset(loader, choices, plain["environment"])
        typed = {line.partition("=")[0].lstrip("+") for line in hydra.overrides.task} | swept.keys()
        check_pairing(job := fitted_to_one_copy(job, typed | keys_in_users_files()))
    except UsageError as error:
        raise UsageError(credentials.hide(str(error), variables)) from error
    record = RunRecord(job.environment.name, choices.algorithm, job.seed, swept)
    return PlannedRun(job, stored_config(job, variables), record, choices)


def compose_plain(overrides: Sequence[str]) -> dict[str, Any]:
    """For a verb, which is not a Hydra app."""
    with initialize_config_module("rlsweep_conf", version_base="1.3"):
        plain: Any = OmegaConf.to_container(compose("config", list(overrides)), resolve=True)
    return plain


def _labelled(runs: Sequence[PlannedRun]) -> list[PlannedRun]:
    """Keep the swept overrides that a record does not show anyway. Two environment files may give one name."""
    files = {(run.record.environment, run.record.swept.get("environment")) for run in runs}
    shared_names = {name for name, count in Counter(name for name, _ in files).items() if count > 1}
    labelled = []
    for run in runs:
        hidden = _SHOWN_APART - ({"environment"} if run.record.environment in shared_names else set())
        swept = {key: text for key, text in run.record.swept.items() if key not in hidden}
        labelled.append(dataclasses.replace(run, record=dataclasses.replace(run.record, swept=swept)))
    return labelled


def _check_sweep(runs: Sequence[PlannedRun], runs_dir: str) -> None:
    if len({repr(run.job.hardware) for run in runs}) > 1:
        raise UsageError("hardware cannot be swept: it applies to the whole command.")
    if {run.job.runs_dir for run in runs} != {runs_dir}:
        raise UsageError("runs_dir cannot be swept, or set by a swept file: it applies to the whole command.")
    if len({(run.record.environment, run.job.objective) for run in runs}) > len({r.record.environment for r in runs}):
        raise UsageError("evaluation.objective cannot be swept, as the scores could not be compared.")
    name, count = Counter(run.record.name for run in runs).most_common(1)[0]
    if count > 1:
        raise UsageError(f"The sweep has the job '{name}' {count} times, which would count as {count} seeds.")
