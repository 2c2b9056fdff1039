"""Turns a plain config into a `Job`, checking every key, type and range on the way."""

import dataclasses
import functools
from collections.abc import Collection
from typing import Any, Literal, get_args, get_origin, get_type_hints

import pydantic

from rlsweep import credentials, envs, nn
from rlsweep.config.settings_classes import settings_class
from rlsweep.envs.stacking import with_frames, without_frames
from rlsweep.errors import UsageError, suggest
from rlsweep.loading import load_class
from rlsweep.settings import Count
from rlsweep.store.added_settings import added_settings, with_added_top
from rlsweep.store.migrations import network_as_trained
from rlsweep.store.objective import Objective
from rlsweep.training.job import EpisodePlot, Evaluation, Hardware, Job, Stop, TopLevel

SEARCH_SPACE = "algorithm.search_space"
"""The ranges that tuning searches. They are no setting of a run, unless its trainer has one of that name."""

_NAMES = ("name", "id", "game", "module", "objective", "baselines", "metrics")
_SECTIONS = ("algorithm", "environment", "network", "hardware", "evaluation", "stop", "episode_plot")


@dataclasses.dataclass(frozen=True)
class _OfAnyEnvironment:
    frames: Count


def parse_job(config: dict[str, Any], stand_in: envs.Environment | None = None) -> Job:
    """With a `stand_in`, nothing of its own environment is looked at."""
    config = with_added_top(config)
    for group in config.keys() & {"experiment", "preset"}:
        raise UsageError(f"The {group}'s file must start with the line '# @package _global_'.")
    for name in _SECTIONS:
        if not isinstance(config.get(name), dict):
            raise UsageError(f"{name} must be a section of settings, not {config.get(name)!r}.")
    top = parse_settings(TopLevel, {key: value for key, value in config.items() if key not in _SECTIONS}, "")
    if not top.name.strip() or len(top.name) > 250:
        raise UsageError("name must have 1 to 250 characters.")
    added = added_settings(config)
    trainer, algorithm = _split_target(config["algorithm"])
    algorithm_kind, network = settings_class(trainer), credentials.reveal(network_as_trained(config))
    if "search_space" not in getattr(algorithm_kind, "__dataclass_fields__", ()):
        algorithm.pop("search_space", None)
    judging = config["evaluation"] | {"kwargs": {}} if stand_in else config["evaluation"]
    evaluation = parse_settings(Evaluation, credentials.reveal(judging), "evaluation.", added["evaluation"])
    evaluation = dataclasses.replace(evaluation, objective=str(Objective.parse(evaluation.objective)))
    environment, evaluated_on = (stand_in, stand_in) if stand_in else _environments(config, evaluation)
    return Job(
        **vars(top),
        trainer=config["algorithm"]["_target_"],
        algorithm=parse_settings(algorithm_kind, algorithm, "algorithm.", added["algorithm"]),
        environment_target=config["environment"]["_target_"],
        environment=environment,
        network=parse_settings(nn.Network, network, "network.", added["network"]),
        hardware=parse_settings(Hardware, config["hardware"], "hardware."),
        evaluation=evaluation,
        episode_plot=parse_settings(EpisodePlot, config["episode_plot"], "episode_plot."),
        stop=parse_settings(Stop, config["stop"], "stop."),
        evaluated_on=evaluated_on,
    )


def _environments(config: dict[str, Any], evaluation: Evaluation) -> tuple[envs.Environment, envs.Environment]:
    """For training and for evaluation."""
    target, settings = _split_target(config["environment"])
    kind = load_class(target, "environment._target_", envs.Environment)
    frames = parse_settings(_OfAnyEnvironment, {"frames": settings.pop("frames", 1)}, "environment.").frames
    environment = parse_settings(kind, settings, "environment.", added_settings(config)["environment"])
    variant = vars(environment) | environment.with_kwargs(evaluation.kwargs)
    evaluated_on = parse_settings(kind, variant, "evaluation.kwargs.") if evaluation.kwargs else environment
    return with_frames(environment, frames), with_frames(evaluated_on, frames)


def as_config(job: Job) -> dict[str, Any]:
    """The inverse of `parse_job`, with each value in the type of its field."""
    environment, frames = without_frames(job.environment)
    config = dataclasses.asdict(dataclasses.replace(job, environment=environment))
    del config["evaluated_on"]
    config["episode_plot"] = config.pop("episode_plot")  # last, which is how a file that is cut short is known
    config["algorithm"] = {"_target_": config.pop("trainer"), **config["algorithm"]}
    config["environment"] = {"_target_": config.pop("environment_target"), **config["environment"], "frames": frames}
    return config


def stored_config(job: Job, variables: Collection[str]) -> dict[str, Any]:
    """The same, but free text that came from these environment variables is only referred to."""
    config, job = as_config(job), dataclasses.replace(job, environment=without_frames(job.environment)[0])
    for section in ("algorithm", "environment", "network", "evaluation") if variables else ():
        for key, hint in get_type_hints(type(getattr(job, section))).items():
            if key in config[section] and key not in _NAMES and get_origin(hint) is not Literal:
                config[section][key] = credentials.hide(config[section][key], variables)
    return config


def _split_target(section: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    settings = credentials.reveal(section)
    return settings.pop("_target_", None), settings


@functools.cache
def _adapter(kind: type) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(kind)


def parse_settings[Settings](
    kind: type[Settings], values: dict[str, Any], prefix: str, fallback: dict[str, Any] | None = None
) -> Settings:
    if not dataclasses.is_dataclass(kind):
        raise UsageError(f"The settings of {prefix}_target_ must be a dataclass, and {kind.__name__} is not.")
    names = [field.name for field in dataclasses.fields(kind)]
    values = {key: value for key, value in (fallback or {}).items() if key in names} | values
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
    if problem["type"] == "literal_error" and len(problem["loc"]) > 1:
        return f"{prefix}{key}.{problem['loc'][1]}={problem['input']} should be {problem['ctx']['expected']}."
    if problem["type"] == "tuple_type":
        return f"{typed} should be a list, such as '{prefix}{key}=[{values[key]}]'."
    if problem["type"] in ("missing", "too_long"):
        return f"{typed} should have {len(get_args(hint))} values."
    if problem["type"] == "string_type":
        return f"{typed} should be text. Quote it: \"{prefix}{key}='{values[key]}'\""
    return f"{typed} {problem['msg'].removeprefix('Input ').replace('less than inf', 'a finite number')}."


@dataclasses.dataclass(frozen=True)
class _OfAnyAlgorithm:
    search_space: tuple[str, ...]


def search_space_in(config: dict[str, Any], job: Job) -> tuple[str, ...]:
    """Overrides with ranges."""
    given = () if hasattr(job.algorithm, "search_space") else config["algorithm"].get("search_space") or ()
    return parse_settings(_OfAnyAlgorithm, {"search_space": given}, "algorithm.").search_space
