"""The start of a check's process."""

import pkgutil

import torch

from rlsweep.checks.verdict import Verdict, failed
from rlsweep.errors import describe, place_of_error
from rlsweep.training.job import Job


def run(check: str, job: Job) -> Verdict:
    torch.set_flush_denormal(True)
    try:
        return pkgutil.resolve_name(check)(job)
    except Exception as error:
        return failed(f"{describe(error)}{place_of_error(error)}")
