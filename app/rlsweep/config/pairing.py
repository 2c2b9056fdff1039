"""Whether the parts of a job fit together."""

import dataclasses
from collections.abc import Collection

from rlsweep.algorithms.protocols import ChecksPairing, HasEnvs, HasRollouts, HasWorkers, MayTakeActors, offers
from rlsweep.errors import UsageError
from rlsweep.store.objective import LENGTH, RETURN
from rlsweep.training import baselines
from rlsweep.training.job import Job

_HARDWARE_OF_GROUPS = (
    ("distributed", "actors", ("interface", "actor_timeout")),
    ("slurm", "executor", ("partition", "minutes", "memory_gb", "gpus", "tasks", "sbatch")),
)
_evaluations_checked: set[str] = set()


def check_pairing(job: Job) -> None:
    job.network.check(job.spaces)
    for group, mark, keys in _HARDWARE_OF_GROUPS:
        for key in keys if getattr(job.hardware, mark) is None else ():
            if getattr(job.hardware, key) is not None:
                raise UsageError(f"hardware.{key} would have no effect without hardware={group}.")
    if job.hardware.actors and not (offers(job.algorithm, MayTakeActors) and job.algorithm.takes_actors):
        raise UsageError("hardware=distributed works with a2c and ppo. Did you mean hardware=cpu?")
    if job.hardware.actors and job.hardware.actors > job.algorithm.num_envs:
        raise UsageError(
            f"hardware.actors={job.hardware.actors} cannot share algorithm.num_envs={job.algorithm.num_envs}."
        )
    if offers(job.algorithm, ChecksPairing):
        try:
            job.algorithm.check(job.spaces, job.network, job.total_steps)
        except UsageError as error:
            raise UsageError(f"On {job.environment.name}, {error}") from None
    if job.isolation == "exclusive":
        _check_one_copy(job)
    check_evaluation(job)


def check_evaluation(job: Job) -> None:
    if (key := repr([job.environment, job.evaluation])) in _evaluations_checked:
        return
    trained, evaluated = job.spaces, job.evaluated_on.spaces()
    if trained.layout != evaluated.layout:
        raise UsageError(
            f"With evaluation.kwargs, {job.environment.name} has other spaces than the agent is trained on: "
            f"{evaluated}, in place of {trained}."
        )
    if job.objective.metric not in (RETURN, LENGTH):
        try:
            job.evaluated_on.check_metric(job.objective.metric)
        except UsageError as error:
            raise UsageError(f"evaluation.objective={job.evaluation.objective} cannot be used. {error}") from None
    for index, given in enumerate(job.evaluation.baselines):
        if given in job.evaluation.baselines[:index]:
            raise UsageError(f"evaluation.baselines has {given} twice.")
        baselines.try_out(given, job.evaluated_on)
    _ = job.environment.traits  # which refuses a misspelt metric
    _evaluations_checked.add(key)


def _check_one_copy(job: Job) -> None:
    cause = f"Only one copy of {job.environment.name} can exist at a time"
    if job.hardware.actors or offers(job.algorithm, HasWorkers):
        raise UsageError(f"{cause}, so it cannot be played by actors or workers. Did you mean algorithm=ppo?")
    if offers(job.algorithm, HasEnvs) and job.algorithm.num_envs > 1:
        raise UsageError(f"{cause}, so algorithm.num_envs must be 1, not {job.algorithm.num_envs}.")


def fitted_to_one_copy(job: Job, typed: Collection[str]) -> Job:
    """Where only one can exist, and the user has not chosen their number. An update still gets as many steps."""
    settings = job.algorithm
    if job.isolation != "exclusive" or "algorithm.num_envs" in typed or not offers(settings, HasEnvs):
        return job
    changes = {"num_envs": 1}
    if offers(settings, HasRollouts) and "algorithm.rollout_steps" not in typed:
        changes["rollout_steps"] = settings.rollout_steps * settings.num_envs
    return dataclasses.replace(job, algorithm=dataclasses.replace(job.algorithm, **changes))
