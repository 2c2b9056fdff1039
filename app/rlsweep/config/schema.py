"""Turns a plain config into a `Job`, checking every key, type and range on the way."""

import dataclasses
import functools
from collections.abc import Collection
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import pydantic

from rlsweep import credentials, nn
from rlsweep.errors import UsageError, suggest
from rlsweep.loading import load_class
from rlsweep.training.job import EpisodePlot, Evaluation, Hardware, Job, TopLevel

Settings = TypeVar("Settings")

_NAMES = ("name", "id", "game", "module")
_SECTIONS = ("algorithm", "environment", "network", "hardware", "evaluation", "episode_plot")


def parse_job(config: dict[str, Any]) -> Job:
    for group in config.keys() & {"experiment", "preset"}:
        raise UsageError(f"The {group}'s file must start with the line '# @package _global_'.")
    for name in _SECTIONS:
        if not isinstance(config.get(name), dict):
            raise UsageError(f"{name} must be a section of settings, not {config.get(name)!r}.")
    top = parse_settings(TopLevel, {key: value for key, value in config.items() if key not in _SECTIONS}, "")
    if not top.name.strip() or len(top.name) > 250:
        raise UsageError("name must have 1 to 250 characters.")
    trainer, algorithm = _split_target(config, "algorithm", "Settings", "new_policy", "step", "close")
    environment, environment_settings = _split_target(config, "environment", "spaces", "make")
    return Job(
        **vars(top),
        trainer=config["algorithm"]["_target_"],
        algorithm=parse_settings(trainer.Settings, algorithm, "algorithm."),
        environment_target=config["environment"]["_target_"],
        environment=parse_settings(environment, environment_settings, "environment."),
        network=parse_settings(nn.Network, credentials.reveal(config["network"]), "network."),
        hardware=parse_settings(Hardware, config["hardware"], "hardware."),
        evaluation=parse_settings(Evaluation, config["evaluation"], "evaluation."),
        episode_plot=parse_settings(EpisodePlot, config["episode_plot"], "episode_plot."),
    )


def as_config(job: Job) -> dict[str, Any]:
    """The inverse of `parse_job`, with each value in the type of its field."""
    config = dataclasses.asdict(job)
    config["algorithm"] = {"_target_": config.pop("trainer"), **config["algorithm"]}
    config["environment"] = {"_target_": config.pop("environment_target"), **config["environment"]}
    return config


def stored_config(job: Job, variables: Collection[str]) -> dict[str, Any]:
    """The same, but free text that came from these environment variables is only referred to."""
    config = as_config(job)
    for section in ("algorithm", "environment", "network") if variables else ():
        for key, hint in get_type_hints(type(getattr(job, section))).items():
            if key in config[section] and key not in _NAMES and get_origin(hint) is not Literal:
                config[section][key] = credentials.hide(config[section][key], variables)
    return config


def check_pairing(job: Job) -> None:
    job.network.check(job.spaces)
    if job.hardware.actors and not getattr(job.algorithm, "takes_actors", False):
        raise UsageError("hardware=distributed works with a2c and ppo. Did you mean hardware=cpu?")
    if job.hardware.actors and job.hardware.actors > job.algorithm.num_envs:
        raise UsageError(
            f"hardware.actors={job.hardware.actors} cannot share algorithm.num_envs={job.algorithm.num_envs}."
        )
    if hasattr(job.algorithm, "check"):
        try:
            job.algorithm.check(job.spaces, job.network, job.total_steps)
        except UsageError as error:
            raise UsageError(f"On {job.environment.name}, {error}") from None


def _split_target(config: dict[str, Any], section: str, *members: str) -> tuple[Any, dict[str, Any]]:
    settings = credentials.reveal(config[section])
    name = settings.pop("_target_", None)
    target = load_class(name, f"{section}._target_")
    if missing := [member for member in members if not hasattr(target, member)]:
        raise UsageError(f"{section}._target_={name} cannot be an {section}: it has no {' or '.join(missing)}.")
    return target, settings


@functools.cache
def _adapter(kind: type) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(kind)


def parse_settings(kind: type[Settings], values: dict[str, Any], prefix: str) -> Settings:
    if not dataclasses.is_dataclass(kind):
        raise UsageError(f"The settings of {prefix}_target_ must be a dataclass, and {kind.__name__} is not.")
    names = [field.name for field in dataclasses.fields(kind)]
    for key in values.keys() - names:
        raise UsageError(f"There is no setting {prefix}{key}. {suggest(key, names, prefix)}")
    try:
        parsed = _adapter(kind).validate_python(values)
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
