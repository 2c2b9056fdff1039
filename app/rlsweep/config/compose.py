"""From Hydra's overrides to checked jobs, all before any of them starts."""

import copy
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, OverrideType
from hydra.errors import ConfigCompositionException
from omegaconf import DictConfig, OmegaConf

from rlsweep.config.schema import parse_job
from rlsweep.errors import UsageError, suggest
from rlsweep.store.run import RunRecord
from rlsweep.training.job import Job

_NAMES_THE_TASK = ("id", "game")
_SHOWN_APART = {"seed", "algorithm", "environment", "name", *(f"environment.{key}" for key in _NAMES_THE_TASK)}
_MOST_JOBS = 100_000


@dataclass(frozen=True)
class PlannedRun:
    job: Job
    record: RunRecord
    overrides: tuple[str, ...] = ()


def plan_single_run(config: DictConfig, hydra: Any, loader: ConfigLoader) -> PlannedRun:
    run = _plan(config, hydra, loader, swept={})
    _check_pairing(run.job)
    return run


def plan_sweep(master: DictConfig, arguments: Sequence[str], loader: ConfigLoader) -> list[PlannedRun]:
    """Every combination of the swept values, in the order of Hydra's basic sweeper."""
    parse = functools.cache(OverridesParser.create(config_loader=loader).parse_override)
    groups = set(loader.list_groups(""))
    axes = _axes([parse(argument) for argument in arguments])

    @functools.cache
    def compose(lines: tuple[str, ...]) -> DictConfig:
        config = loader.load_sweep_config(master, list(lines))
        for section in ("launcher", "sweeper"):
            if config.hydra[section] != master.hydra[section]:
                raise UsageError(f"The {section} cannot differ between the jobs of a sweep. Run them one by one.")
        HydraConfig.instance().set_config(config)
        return config

    runs = []
    for lines in itertools.product(*axes.values()):
        swept = {key: line for key, line in zip(axes, lines, strict=True) if len(axes[key]) > 1}
        # Composing takes 40 ms, so jobs that differ in plain values share one composition.
        plain = [line for key, line in swept.items() if _sets_plain_value(parse(line), groups)]
        base = compose(tuple(line for line in lines if line not in plain))
        config = copy.deepcopy(OmegaConf.masked_copy(base, [key for key in base if key != "hydra"]))  # type: ignore[misc]
        OmegaConf.set_struct(config, True)
        for line in plain:
            OmegaConf.update(config, parse(line).key_or_group, parse(line).value())
        shown = {parse(line).key_or_group: line.partition("=")[2] for line in swept.values()}
        run = _plan(config, base.hydra, loader, {key: text for key, text in shown.items() if key not in _SHOWN_APART})
        runs.append(PlannedRun(run.job, run.record, lines))
    _check_sweep(runs)
    for run in runs:
        _check_pairing(run.job)
    return runs


def _axes(overrides: Sequence[Override]) -> dict[str, list[str]]:
    """The alternatives for each key. If a key comes twice, the last one wins."""
    axes = {}
    for override in overrides:
        key = override.get_key_element()
        if not override.is_sweep_override():
            axes[key] = [override.input_line or ""]
        elif override.is_discrete_sweep():
            values = itertools.islice(override.sweep_string_iterator(), _MOST_JOBS + 1)
            axes[key] = [f"{key}={value}" for value in values]
        else:
            raise UsageError(f"{override.input_line} cannot be swept as a grid. List values, or use range().")
    jobs = 1
    for key, lines in axes.items():
        jobs *= len(lines)
        if not lines:
            raise UsageError(f"The sweep over {key} has no values.")
    if jobs > _MOST_JOBS:
        raise UsageError(f"This sweep has more than {_MOST_JOBS:,} jobs. Split it up.")
    return axes


def _sets_plain_value(override: Override, groups: set[str]) -> bool:
    return override.type == OverrideType.CHANGE and override.package is None and override.key_or_group not in groups


def _plan(config: DictConfig, hydra: Any, loader: ConfigLoader, swept: dict[str, str]) -> PlannedRun:
    choices = hydra.runtime.choices
    plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    job = parse_job(_with_references_to_secrets(plain, config))
    _check_preset(loader, choices.get("preset"), f"{choices.algorithm}_{choices.environment}")
    for key, value in _task_named_by(loader, choices.environment).items():
        if plain["environment"].get(key) != value:
            generic = "gymnasium" if key == "id" else "atari"
            raise UsageError(
                f"environment={choices.environment} is {value}, with presets to match. "
                f"Did you mean environment={generic} environment.{key}={plain['environment'].get(key)}?"
            )
    return PlannedRun(job, RunRecord(job.environment.name, choices.algorithm, job.seed, swept))


def _with_references_to_secrets(plain: dict[str, Any], config: DictConfig) -> dict[str, Any]:
    """Put `${oc.env:...}` back into the environment's keyword arguments: a variable may hold a credential."""
    if isinstance(plain.get("environment"), dict) and plain["environment"].get("kwargs"):
        unresolved = OmegaConf.to_container(config.environment, resolve=False)["kwargs"]  # type: ignore[index, call-overload]
        plain["environment"]["kwargs"] = _merge(
            plain["environment"]["kwargs"], unresolved, lambda text: "oc.env" in text
        )
    return plain


def _merge(resolved: Any, unresolved: Any, keep: Callable[[str], bool]) -> Any:
    if isinstance(unresolved, dict):
        return {key: _merge(resolved[key], value, keep) for key, value in unresolved.items()}
    if isinstance(unresolved, list):
        return [_merge(*pair, keep) for pair in zip(resolved, unresolved, strict=True)]
    return unresolved if isinstance(unresolved, str) and keep(unresolved) else resolved


@functools.cache
def _check_preset(loader: ConfigLoader, preset: str | None, automatic: str) -> None:
    """Hydra passes over a missing optional file, which is right only for the automatic choice."""
    if preset not in (None, automatic, "${algorithm}_${environment}") and preset not in loader.get_group_options(
        "preset"
    ):
        raise UsageError(
            f"There is no preset={preset}. {suggest(preset, loader.get_group_options('preset'), 'preset=')}"
        )


@functools.cache
def _task_named_by(loader: Any, environment: str) -> dict[str, Any]:
    """The id or game that an environment's own file fixes."""
    found = loader.repository.load_config(f"environment/{environment}")
    if found is None:
        raise ConfigCompositionException(f"Could not load environment/{environment}")
    own: Any = OmegaConf.to_container(found.config, resolve=False)
    own = own.get("environment", own)
    return {key: own[key] for key in _NAMES_THE_TASK if key in own and own[key] != "???" and "${" not in str(own[key])}


def _check_sweep(runs: Sequence[PlannedRun]) -> None:
    for setting in ("hardware", "runs_dir"):
        if len({getattr(run.job, setting) for run in runs}) > 1:
            raise UsageError(f"{setting} cannot be swept: it applies to the whole command.")
    name, count = Counter(run.record.name for run in runs).most_common(1)[0]
    if count > 1:
        raise UsageError(f"The sweep has the job '{name}' {count} times, which would count as {count} seeds.")


def _check_pairing(job: Job) -> None:
    job.network.check(job.spaces)
    if hasattr(job.algorithm, "check"):
        try:
            job.algorithm.check(job.spaces, job.network)
        except UsageError as error:
            raise UsageError(f"On {job.environment.name}, {error}") from None
