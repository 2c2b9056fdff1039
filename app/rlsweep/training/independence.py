"""Making sure, before runs train as a group, that none of them will depend on its companions."""

import dataclasses
import hashlib
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from rlsweep import generators, loading
from rlsweep.caches import cache_folder
from rlsweep.code_digests import code_digests
from rlsweep.errors import UsageError, describe, place_of_error
from rlsweep.parallel.pool import WorkerError, call_in_worker
from rlsweep.settings import per_run_names
from rlsweep.training.building import seed_global_generators
from rlsweep.training.job import Job
from rlsweep.training.trials import differing, for_trials, trial

_UPDATES, _RUNS = 4, 3
_REDUCTIONS = {"mean", "sum", "std", "var", "max", "min", "amax", "amin", "norm", "median", "quantile", "logsumexp"}
_REDUCTIONS |= {"prod", "any", "all", "std_mean", "var_mean", "__getitem__"}


def require_independent_runs(jobs: Sequence[Job]) -> None:
    """Raises UsageError, after which they train one by one. A pass is remembered until the code changes."""
    job = jobs[0]
    others = {
        name: value
        for name in per_run_names(job.algorithm.__class__)
        for other in jobs
        if (value := getattr(other.algorithm, name)) != getattr(job.algorithm, name)
    }
    loading.load_class(job.trainer, "algorithm._target_")
    job.network.check(job.spaces)  # so that all the user's modules are loaded, and count as code
    passed = cache_folder("independent-runs") / _fingerprint(job, others)
    if passed.exists():
        return
    try:
        if job.trainer.startswith("rlsweep.") and not job.network.module:
            cause = find_coupling(job, others)
        else:  # a user's code may keep count in its globals
            cause = call_in_worker(f"{__name__}:find_coupling", job, others)
    except WorkerError as error:
        cause = f"they could not be checked, as {error}"
    if cause:
        raise UsageError(f"they cannot train as a group: {cause}")
    with suppress(OSError):
        passed.touch()


def _fingerprint(job: Job, others: Mapping[str, Any]) -> str:
    """Of the code, and of whatever may choose between its lines."""
    spaces, settings = job.spaces, [*vars(job.algorithm).items(), *vars(job.network).items()]
    switches = [(name, bool(x) if isinstance(x, int | float | tuple) else x) for name, x in settings]
    kinds = spaces.action_kind, spaces.pixels, bool(spaces.mask), spaces.idles, len(job.network.images(spaces))
    facts = sorted(code_digests().items()), torch.__version__, job.trainer, switches, kinds, sorted(others)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]


def find_coupling(job: Job, others: Mapping[str, Any]) -> str | None:
    """What to change, if a run differs in company. `others` has the per-run settings of some of its companions."""
    try:
        subject = for_trials(job, _UPDATES)
        unlike = dataclasses.replace(subject, algorithm=dataclasses.replace(subject.algorithm, **others))

        def beside(companion: Job, offset: int) -> list[Job]:
            first, last = (dataclasses.replace(companion, seed=job.seed + offset + each) for each in (0, 1))
            return [first, subject, last]

        among_like = trial(beside(subject, 1), 1)
        if found := differing(among_like.end, trial(beside(unlike, 3), 1).end):
            return f"a run's {found[0]} depends on which runs are beside it. {_advice(beside(unlike, 3))}"
        if found := among_like.far_from(trial([subject])):
            return f"a run's {found[0]} depends on the size of its group. {_advice(beside(unlike, 3))}"
    except Exception as error:
        return f"{describe(error).rstrip('.')}{place_of_error(error)}"
    return None


def _advice(jobs: Sequence[Job]) -> str:
    seed_global_generators(jobs[0])
    seeded = generators.Generators().position
    with _Reductions() as reductions:
        trial(jobs)
    if reductions.first:
        return f"{reductions.first} works across the run axis, which is the first: reduce with .mean(1, keepdim=True)"
    if generators.Generators().position != seeded:
        return "It draws from a global generator: draw from group.streams(NAME), which has a stream for each run"
    return "Look for a value that the runs share, or an operation along the first axis, which holds the runs"


class _Reductions(TorchFunctionMode):
    """Finds the first line that makes a tensor without a run axis from one with it."""

    first: str | None = None

    def __torch_function__(self, function: Any, _: Any, arguments: Any = (), options: Any = None) -> Any:
        result = function(*arguments, **(options or {}))
        if not self.first and function.__name__ in _REDUCTIONS and isinstance(arguments[0], Tensor):
            reduced, caller = result[0] if isinstance(result, tuple) else result, sys._getframe(1)
            lost_its_runs = arguments[0].shape[:1] == (_RUNS,) and reduced.shape[:1] != (_RUNS,)
            module = caller.f_globals.get("__name__", "")
            if lost_its_runs and not module.startswith(("torch", "rlsweep.training", "rlsweep.nn.users_module")):
                name = "indexing" if function.__name__ == "__getitem__" else f"{function.__name__}()"
                self.first = f"In {caller.f_code.co_filename}, line {caller.f_lineno}, {name}"
        return result
