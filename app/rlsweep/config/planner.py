"""From a sweep's overrides to checked jobs, all before any of them starts."""

import copy
import dataclasses
import functools
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf, open_dict

from rlsweep.config.compose import PlannedRun, keys_set_by, plan_run
from rlsweep.config.grid import axes_of, in_effect
from rlsweep.config.presets import NAMES_THE_TASK
from rlsweep.config.unused import refuse_unused, unused_settings
from rlsweep.errors import UsageError
from rlsweep.settings import dotted

_SHOWN_APART = {"seed", "algorithm", "environment", *(f"environment.{key}" for key in NAMES_THE_TASK)}


class Planner:
    """Turns a sweep's lists of overrides into checked jobs."""

    def __init__(self, master: DictConfig, loader: ConfigLoader) -> None:
        self._master, self._loader, self._groups = master, loader, set(loader.list_groups(""))
        parser = OverridesParser.create(config_loader=loader)
        self.parse = functools.cache(lambda line: parser.parse_overrides([line])[0])  # only the plural expands glob()
        self._composed = functools.cache(self._compose)
        self._planned: dict[tuple[str, ...], PlannedRun] = {}
        self._typed: set[str] = set()
        self._texts: set[str] = set()

    def in_effect(self, defaults: Sequence[str], typed: Sequence[str]) -> list[Override]:
        return in_effect(list(map(self.parse, defaults)), list(map(self.parse, typed)))

    def _compose(self, lines: tuple[str, ...]) -> tuple[DictConfig, DictConfig, str]:
        """With Hydra's own config, without it, and as text."""
        config = self._loader.load_sweep_config(self._master, list(lines))
        for section in ("launcher", "sweeper", "callbacks"):
            if config.hydra[section] != self._master.hydra[section]:
                raise UsageError(f"The {section} cannot differ between the jobs of a sweep. Run them one by one.")
        own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        self._texts.add(str(own))
        return config, own, f"{own} {config.hydra.job.env_set}"

    def plan(self, jobs: Iterable[tuple[Sequence[str], Sequence[str]]], first_number: int = 0) -> list[PlannedRun]:
        """Each job is all its overrides, and those of them that are swept."""
        runs = _labelled([self._plan_job(*job, number) for number, job in enumerate(jobs, first_number)])
        _check_sweep(runs, self._master.runs_dir)
        return runs

    def refuse_unused(self, runs: Sequence[PlannedRun], used: Collection[str] = ()) -> None:
        refuse_unused(self._typed - set(used), [run.job for run in runs], " ".join(self._texts))

    def _is_plain(self, line: str, lines: Sequence[str]) -> bool:
        """Whether it sets a value that no other override touches, so that its place among them is of no account."""
        override = self.parse(line)
        key, others = f"{override.key_or_group}.", [self.parse(other) for other in lines if other is not line]
        keys = [f"{other.key_or_group}." for other in others if not self._picks_a_file(other)]
        return not self._picks_a_file(override) and not any(key.startswith(k) or k.startswith(key) for k in keys)

    def _picks_a_file(self, override: Override) -> bool:
        return override.key_or_group in self._groups and not isinstance(override.value(), dict)

    def _composed_as_job(self, lines: Sequence[str], number: int) -> tuple[DictConfig, DictConfig, str]:
        """Whole, and made known to Hydra's resolver as a launcher would."""
        base, own, text = self._compose(tuple(lines))
        if "runtime.output_dir" in text:
            raise UsageError("The jobs of a sweep have no hydra:runtime.output_dir of their own. Use hydra:job.num.")
        with open_dict(base):
            base.hydra.job.id = base.hydra.job.num = number
        HydraConfig.instance().set_config(base)
        return base, own, text

    def _labels(self, swept: Sequence[str]) -> dict[str, str]:
        labels: dict[str, list[str]] = {}
        for line in swept:
            labels.setdefault(self.parse(line).key_or_group, []).append(line.partition("=")[2])
        return {key: " ".join(values) for key, values in labels.items()}

    def _plan_job(self, lines: Sequence[str], swept: Sequence[str], number: int) -> PlannedRun:
        # Composing takes 40 ms, so jobs that differ in plain values share one composition, and seeds share all.
        plain = [line for line in swept if self._is_plain(line, lines)]
        base, own, text = self._composed(tuple(line for line in lines if line not in plain))
        if "${hydra" in text or any("${hydra" in line for line in plain):
            plain, (base, own, text) = [], self._composed_as_job(lines, number)
        seeds = [
            line for line in plain if re.fullmatch(r"seed=(0|[1-9]\d*)", line) and "seed}" not in f"{text} {plain}"
        ]
        others = tuple(line for line in lines if line not in seeds)
        if seeds and (run := self._planned.get(others)):
            seed = int(seeds[0].partition("=")[2])
            job, record = dataclasses.replace(run.job, seed=seed), dataclasses.replace(run.record, seed=seed)
            return dataclasses.replace(
                run, job=job, config=run.config | {"seed": seed}, record=record, overrides=tuple(lines)
            )
        config = copy.deepcopy(own)
        OmegaConf.set_struct(config, True)
        ConfigLoaderImpl._apply_overrides_to_config(list(map(self.parse, plain)), config)
        self._typed |= (typed := keys_set_by(map(self.parse, lines)))
        run = self._planned[others] = plan_run(config, base.hydra, self._loader, typed, self._labels(swept))
        return dataclasses.replace(run, overrides=tuple(lines))


def plan_grid(
    master: DictConfig, defaults: Sequence[str], typed: Sequence[str], loader: ConfigLoader
) -> list[PlannedRun]:
    """Every combination of the swept values, in the order of Hydra's basic sweeper."""
    planner = Planner(master, loader)
    axes = axes_of(planner.in_effect(defaults, typed))
    runs = planner.plan(
        (lines, [line for line, axis in zip(lines, axes, strict=True) if len(axis) > 1])
        for lines in itertools.product(*axes)
    )
    planner.refuse_unused(runs)
    return _with_common_budget(_once_each(runs))


def _with_common_budget(runs: Sequence[PlannedRun]) -> list[PlannedRun]:
    shortest: dict[str, int] = {}
    for run in runs:
        shortest[run.record.environment] = min(
            run.job.total_steps, shortest.get(run.record.environment, run.job.total_steps)
        )
    return [
        run.with_record(compared_at=[steps])
        if (steps := shortest[run.record.environment]) < run.job.total_steps and "total_steps" not in run.record.swept
        else run
        for run in runs
    ]


def _once_each(runs: Sequence[PlannedRun]) -> list[PlannedRun]:
    """A job is not trained again for each value of a swept setting that only other jobs use."""
    kept: dict[str, PlannedRun] = {}
    for run in runs:
        unused = unused_settings(run.job) if run.record.swept else {}
        record = dataclasses.replace(run.record, swept={k: v for k, v in run.record.swept.items() if k not in unused})
        twin = kept.get(record.name)
        if twin and _differs(twin.config, run.config, beyond=unused):  # by an interpolation
            return list(runs)
        kept.setdefault(record.name, dataclasses.replace(run, record=record))
    return list(kept.values())


def _differs(first: dict[str, Any], second: dict[str, Any], beyond: Collection[str]) -> bool:
    one, other = dotted(first), dotted(second)
    return any(one.get(key) != other.get(key) for key in one.keys() - set(beyond))


def _labelled(runs: Sequence[PlannedRun]) -> list[PlannedRun]:
    """Keep the swept overrides that a record does not show anyway. Two environment files may give one name."""
    files = {(run.record.environment, run.record.swept.get("environment")) for run in runs}
    shared_names = {name for name, count in Counter(name for name, _ in files).items() if count > 1}
    labelled = []
    for run in runs:
        hidden = _SHOWN_APART - ({"environment"} if run.record.environment in shared_names else set())
        swept = {key: text for key, text in run.record.swept.items() if key not in hidden}
        labelled.append(run.with_record(swept=swept))
    return labelled


def _check_sweep(runs: Sequence[PlannedRun], runs_dir: str) -> None:
    if len({repr(run.job.hardware) for run in runs}) > 1:
        raise UsageError("hardware cannot be swept: it applies to the whole command.")
    if {run.job.runs_dir for run in runs} != {runs_dir}:
        raise UsageError("runs_dir cannot be swept, or set by a swept file: it applies to the whole command.")
    if len({(run.record.environment, run.job.objective) for run in runs}) > len({r.record.environment for r in runs}):
        raise UsageError("evaluation.objective cannot be swept, as the scores could not be compared.")
    if len({repr(run.variables) for run in runs}) > 1:
        raise UsageError("hydra.job.env_set cannot differ between the jobs of a sweep, as they train together.")
    name, count = Counter(run.record.name for run in runs).most_common(1)[0]
    if count > 1:
        raise UsageError(f"The sweep has the job '{name}' {count} times, which would count as {count} seeds.")
