"""`init_from`: what a new run takes from an earlier one. Optimisers, schedules and the replay start anew."""

import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from rlsweep.algorithms.interface import Trainer
from rlsweep.envs.plain_spaces import from_plain
from rlsweep.errors import UsageError
from rlsweep.loading import load_class
from rlsweep.nn import Backend
from rlsweep.state import State, Stateful, within
from rlsweep.store import checkpoints
from rlsweep.store.added_settings import learned_settings
from rlsweep.store.migrations import network_as_trained, with_present_names
from rlsweep.store.run import RunFolder
from rlsweep.store.sweep import SweepFolder
from rlsweep.training.building import group_of
from rlsweep.training.job import Job

_REWARD_STATISTICS = "collector.scaler.moments", "reward_unit.sums"
_GIVE_WEIGHTS_THEIR_MEANING = "activation", "last_activation"
_SHAPE_AN_AGENT = "dueling", "normalise_observations"


def prepare(job: Job, checkpoint: Path, folder: Path) -> tuple[Path, int]:
    """Refuses an agent that does not fit. Returns a new file in `folder` with what is taken, and its step."""
    content = checkpoints.load_agent(checkpoint)
    config = content["config"] | {"network": network_as_trained(content["config"])}
    if (plain := content.get("spaces")) and (theirs := from_plain(plain)).layout != job.spaces.layout:
        raise UsageError(f"That agent has {theirs}, and {job.environment.name} has {job.spaces}.")
    state = load_class(job.trainer, "algorithm._target_").new_policy(group_of([job], Backend())).state
    agent = with_present_names(content["state"], state)
    if problem := _misfit(agent, state) or _other_meaning(config, job):
        raise UsageError(f"{problem} {_advice(config, job)}".rstrip())

    run, rest = RunFolder(checkpoint.parent.parent), {}
    if config["algorithm"]["_target_"] == job.trainer and (step := run.resume_step):
        rest = checkpoints.load(run.resume_path(step))["state"]
    same_task = config["environment"]["name"] == job.environment.name
    rest = {
        name: row
        for name, row in rest.items()
        if "optimiser" not in name and (same_task or name not in _REWARD_STATISTICS)
    }
    checkpoints.write(draft := folder / "draft.pt", state=agent, rest=rest)
    return draft.rename(folder / f"{hashlib.sha256(draft.read_bytes()).hexdigest()[:16]}.pt"), content["step"]


def _misfit(rows: State, state: State) -> str | None:
    theirs = {name: list(row.shape) for name, row in rows.items()}
    ours = {name: list(value.shape[1:]) for name, value in state.items()}
    for name in [*sorted(ours.keys() & theirs), *sorted(ours.keys() ^ theirs)]:
        if (given := theirs.get(name, "none")) != (needed := ours.get(name, "none")):
            return f"That agent's {name} has the shape {given}, and this one's {needed}."
    return None


def _other_meaning(config: dict[str, Any], job: Job) -> str | None:
    unused = job.network.unused(job.spaces)
    for name in _GIVE_WEIGHTS_THEIR_MEANING:
        if config["network"][name] != getattr(job.network, name) and f"network.{name}" not in unused:
            return f"Its weights would mean something else with network.{name}={getattr(job.network, name)}."
    return None


def _advice(config: dict[str, Any], job: Job) -> str:
    """The settings that it had otherwise."""
    algorithm = {name: x for name, x in dataclasses.asdict(job.algorithm).items() if name in _SHAPE_AN_AGENT}
    network = dataclasses.asdict(job.network)
    ours = learned_settings({"network": network, "algorithm": algorithm, "environment": {"frames": job.spaces.frames}})
    theirs = learned_settings(config)
    shaping = "network.", "environment.frames", *(f"algorithm.{name}" for name in _SHAPE_AN_AGENT)
    keys = [key for key in ours if key.startswith(shaping) and key != "network.orthogonal"]
    had = [f"{key}={theirs[key]}" for key in keys if theirs.get(key, ours[key]) != ours[key]]
    if (trainer := config["algorithm"]["_target_"]) != job.trainer:
        had.insert(0, trainer.rpartition(".")[2])
    return f"It was trained with {', '.join(had)}." if had else ""


def stored_starts(folders: Sequence[RunFolder]) -> list[dict[str, Any]]:
    """Of a group's runs, if they have them."""
    names = filter(None, (folder.record().initial for folder in folders))
    return [checkpoints.load(SweepFolder(folders[0].path.parent).initial_path / name) for name in names]


def begin_from(trainer: Trainer, starts: Sequence[dict[str, Any]]) -> None:
    """A network of the policy's own kind is its target. Any other, such as a critic, is taken if the source kept it."""
    networks = [part for part in vars(trainer).values() if isinstance(part, torch.nn.Module)]
    targets = [part.state for part in networks if type(part) is type(trainer.policy) and isinstance(part, Stateful)]
    learned = {x.data_ptr() for part in networks for x in part.state_dict().values()}
    state = trainer.state
    others = [
        name for name, x in state.items() if name in _REWARD_STATISTICS or torch.as_tensor(x).data_ptr() in learned
    ]
    for run, start in enumerate(starts):
        rest = with_present_names(start["rest"], state)
        fitting = [name for name in others if name in rest and rest[name].shape == state[name].shape[1:]]
        checkpoints.restore({name: state[name] for name in fitting}, run, {name: rest[name] for name in fitting})
        for copy in filter(None, [trainer.policy.state, within(state, "policy"), *targets]):
            checkpoints.restore(copy, run, start["state"])
