"""`rlsweep.train`, `rlsweep.tune` and `rlsweep.open`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rlsweep.api.client import run_command
from rlsweep.api.overrides import checked, for_environments, quoted
from rlsweep.api.results import Sweep, concluded
from rlsweep.errors import UsageError
from rlsweep.report.lookup import look_up
from rlsweep.store.locate import sweep_and_runs


def train(*overrides: str, env: Any = None, init_from: str | os.PathLike[str] | None = None) -> Sweep:
    """As `rlsweep -m OVERRIDES`.

    `env` is a class, a function that returns an environment, a Gymnasium id, or a list of those to sweep over.
    Raises UsageError for bad input, and RunsFailed if a run raises or none finishes. Ctrl-C saves the runs first.
    """
    return _sweep("-m", checked(overrides), env, init_from)


def tune(*overrides: str, env: Any = None, init_from: str | os.PathLike[str] | None = None) -> Sweep:
    """As `rlsweep tune OVERRIDES`, and otherwise as `train`."""
    return _sweep("tune", checked(overrides), env, init_from)


def open(sweep: str | os.PathLike[str] = "latest", runs_dir: str | os.PathLike[str] = "runs") -> Sweep:
    """By its folder or its name."""
    return Sweep(sweep_and_runs(look_up(os.fspath(sweep), Path(runs_dir)))[0].path)


def _sweep(first: str, overrides: Sequence[str], env: Any, init_from: str | os.PathLike[str] | None) -> Sweep:
    lines, given = for_environments(env, overrides)
    if init_from is not None:
        if not isinstance(init_from, str | os.PathLike):
            raise UsageError(f"init_from takes one run or its path, such as sweep.best_run(), not {init_from!r}.")
        if any(line.startswith("init_from=") for line in overrides):
            raise UsageError("init_from is given twice. Leave one out.")
        lines.append(f"init_from={quoted(os.fspath(init_from))}")
    ended = run_command([first, *lines, *(line for line in overrides if line not in ("-m", "--multirun"))], given)
    if not ended.sweep:
        raise UsageError("These arguments train nothing.")
    return concluded(Sweep(ended.sweep, given), ended.status)
