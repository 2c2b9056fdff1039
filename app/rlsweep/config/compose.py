"""From a config that Hydra has composed to a checked job."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_module
from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

from rlsweep import credentials
from rlsweep.config import folder_name  # noqa: F401  (registers its resolver)
from rlsweep.config.pairing import check_pairing, fitted_to_one_copy
from rlsweep.config.presets import check_preset, set_by
from rlsweep.config.schema import parse_job, search_space_in, stored_config
from rlsweep.config.starting_point import starting_point_of
from rlsweep.config.unused import refuse_unused
from rlsweep.config.users_files import keys_in_users_files
from rlsweep.errors import UsageError
from rlsweep.settings import dotted
from rlsweep.store.run import RunRecord
from rlsweep.training.job import Job


@dataclass(frozen=True)
class PlannedRun:
    job: Job
    config: dict[str, Any]
    """As it is stored."""
    record: RunRecord
    choices: Mapping[str, str]
    """The option taken in each config group."""
    variables: Mapping[str, str]
    """From `hydra.job.env_set`."""
    from_preset: Mapping[str, Any]
    """What its preset has set, and nothing else has changed."""
    search_space: tuple[str, ...]
    overrides: tuple[str, ...] = ()
    initial: Path | None = None
    """What `init_from` led to, in a temporary file."""

    def with_record(self, **changes: Any) -> PlannedRun:
        return dataclasses.replace(self, record=dataclasses.replace(self.record, **changes))


def plan_single_run(config: DictConfig, hydra: Any, loader: ConfigLoader) -> PlannedRun:
    if "trials" in hydra.sweeper:
        raise UsageError("Tuning is a sweep. Add -m to run it, or use rlsweep tune.")
    if hydra.sweeper.get("params"):
        raise UsageError(f"This config sweeps {', '.join(hydra.sweeper.params)}. Add -m to run it.")
    typed = keys_set_by(OverridesParser.create().parse_overrides(list(hydra.overrides.task)))
    run = plan_run(config, hydra, loader, typed, swept={})
    refuse_unused(typed, [run.job], str(config))
    return run


def keys_set_by(overrides: Iterable[Override]) -> set[str]:
    return {key for each in overrides if not each.is_delete() for key in dotted({each.key_or_group: each.value()})}


def plan_run(
    config: DictConfig, hydra: Any, loader: ConfigLoader, typed: set[str], swept: dict[str, str]
) -> PlannedRun:
    variables = {name: str(value) for name, value in hydra.job.env_set.items()} if hydra.job.env_set else {}
    os.environ.update(variables)  # for the config, the check of the environment, and the workers
    credentials.in_use.update(secret := credentials.variables_in(str(config)))
    plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    choices = dict(hydra.runtime.choices)
    job = parse_job(plain)
    preset = check_preset(loader, choices, plain["environment"])
    check_pairing(job := fitted_to_one_copy(job, typed | keys_in_users_files()))
    record = RunRecord(job.environment.name, choices["algorithm"], job.seed, swept, follows_seed="seed}" in str(config))
    if start := starting_point_of(job):
        job = dataclasses.replace(job, init_from=start.source)
        record = dataclasses.replace(record, initial=start.path.name, tags={"init_from": start.description})
    stored = stored_config(job, secret)
    values = dotted(plain)
    from_preset = {
        key: value for key, value in set_by(loader, preset).items() if key not in typed and values.get(key) == value
    }
    choices, ranges = choices | {"preset": preset}, search_space_in(plain, job)
    return PlannedRun(
        job, stored, record, choices, variables, from_preset, ranges, initial=start.path if start else None
    )


def compose_plain(overrides: Sequence[str]) -> dict[str, Any]:
    """For a verb, which is not a Hydra app."""
    with initialize_config_module("rlsweep_conf", version_base="1.3"):
        plain: Any = OmegaConf.to_container(compose("config", list(overrides)), resolve=True)
    return plain
