"""Turns a plain config into a `Job`, checking every key, type and range on the way."""

import dataclasses
import functools
import pkgutil
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import pydantic

from rlsweep import nn
from rlsweep.errors import UsageError, describe, suggest
from rlsweep.training.job import EpisodePlot, Evaluation, Hardware, Job, TopLevel

Settings = TypeVar("Settings")

_SECTIONS = ("algorithm", "environment", "network", "hardware", "evaluation", "episode_plot")


def parse_job(config: dict[str, Any]) -> Job:
    for group in config.keys() & {"experiment", "preset"}:
        raise UsageError(f"The {group}'s file must start with the line '# @package _global_', in UTF-8 without a BOM.")
    for name in _SECTIONS:
        if not isinstance(config.get(name), dict):
            raise UsageError(f"{name} must be a section of settings, not {config.get(name)!r}.")
    top = _parse(TopLevel, {key: value for key, value in config.items() if key not in _SECTIONS}, "")
    if not top.name.strip() or len(top.name) > 250:
        raise UsageError("name must have 1 to 250 characters.")
    trainer, algorithm = _split_target(config, "algorithm")
    environment, environment_settings = _split_target(config, "environment")
    return Job(
        **vars(top),
        trainer=config["algorithm"]["_target_"],
        algorithm=_parse(trainer.Settings, algorithm, "algorithm."),
        environment_target=config["environment"]["_target_"],
        environment=_parse(environment, environment_settings, "environment."),
        network=_parse(nn.Network, config["network"], "network."),
        hardware=_parse(Hardware, config["hardware"], "hardware."),
        evaluation=_parse(Evaluation, config["evaluation"], "evaluation."),
        episode_plot=_parse(EpisodePlot, config["episode_plot"], "episode_plot."),
    )


def as_config(job: Job) -> dict[str, Any]:
    """The inverse of `parse_job`, with each value in the type of its field."""
    config = dataclasses.asdict(job)
    config["algorithm"] = {"_target_": config.pop("trainer"), **config["algorithm"]}
    config["environment"] = {"_target_": config.pop("environment_target"), **config["environment"]}
    return config


def _split_target(config: dict[str, Any], section: str) -> tuple[Any, dict[str, Any]]:
    settings = dict(config[section])
    target = settings.pop("_target_", None)
    try:
        return pkgutil.resolve_name(target), settings
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"Cannot load {section}._target_={target}. {describe(error)}") from error


@functools.cache
def _adapter(kind: type) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(kind)


def _parse(kind: type[Settings], values: dict[str, Any], prefix: str) -> Settings:
    names = [field.name for field in dataclasses.fields(kind)]  # type: ignore[arg-type]
    for key in values.keys() - names:
        raise UsageError(f"There is no setting {prefix}{key}. {suggest(key, names, prefix)}")
    try:
        parsed = _adapter(kind).validate_python(values)  # type: ignore[arg-type]
    except pydantic.ValidationError as error:
        raise UsageError(_explain(kind, error.errors()[0], values, prefix)) from error
    for key, value in values.items():
        if isinstance(value, bool) and not isinstance(getattr(parsed, key), bool):
            raise UsageError(f"{prefix}{key}={str(value).lower()} should be a number.")
    return parsed


def _explain(kind: type, problem: Any, values: dict[str, Any], prefix: str) -> str:
    key = problem["loc"][0]
    if problem["type"] == "missing" and key not in values:
        return f"{prefix}{key} needs a value."
    typed, hint = f"{prefix}{key}={values[key]}", get_type_hints(kind)[key]
    if get_origin(hint) is Literal:
        return f"{typed} is not a choice. {suggest(values[key], get_args(hint))}"
    if problem["type"] == "tuple_type":
        return f"{typed} should be a list, such as '{prefix}{key}=[{values[key]}]'."
    if problem["type"] in ("missing", "too_long"):
        return f"{typed} should have {len(get_args(hint))} values."
    if problem["type"] == "string_type":
        return f"{typed} should be text. Quote it: \"{prefix}{key}='{values[key]}'\""
    return f"{typed} {problem['msg'].removeprefix('Input ').replace('less than inf', 'a finite number')}."
