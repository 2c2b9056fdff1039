"""Runs each check in a process of its own, and prints what it found."""

import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from rlsweep import credentials
from rlsweep.checks.verdict import Verdict, failed
from rlsweep.config.arguments import arrange_for_hydra, parse_as_hydra
from rlsweep.config.compose import plan_single_run
from rlsweep.config.explain import exit_on_bad_input
from rlsweep.config.notes import notes_on
from rlsweep.errors import UsageError
from rlsweep.parallel.pool import WorkerError, call_in_worker
from rlsweep.sweep import limits
from rlsweep.sweep.hydra_app import run_hydra

_CHECKS = {
    "environment: alone against grouped": "environment:alone_against_grouped",
    "trainer: alone against grouped": "trainer:alone_against_grouped",
    "trainer: fast against plain": "trainer:fast_against_plain",
    "trainer: resumed against straight": "trainer:resumed_against_straight",
    "agent: loaded against trained": "agent:loaded_against_trained",
    "agent: exported against loaded": "agent:exported_against_loaded",
}


def check(arguments: list[str]) -> None:
    """The arguments are those of one run. Exits with status 1 if any check fails."""
    if parse_as_hydra(arguments).multirun:
        raise UsageError("rlsweep check takes the settings of one run. Leave out -m, and give each one value.")
    sys.argv[1:] = arrange_for_hydra([*arguments, "hydra.run.dir=."], ())  # which leaves no folder behind
    run_hydra(_check_config)


def _check_config(config: DictConfig) -> None:
    with exit_on_bad_input():
        run = plan_single_run(config, HydraConfig.get(), GlobalHydra.instance().config_loader())
    job = run.job
    print(
        f"Checking {run.record.algorithm} on {job.environment.name}"
        + f", with {job.network.module}" * bool(job.network.module)
    )
    for note in notes_on([job]):
        print(note)

    def verdict_of(name: str) -> Verdict:
        try:
            return call_in_worker("rlsweep.checks.guarded:run", f"rlsweep.checks.{_CHECKS[name]}", job, about=name)
        except WorkerError as error:
            return failed(str(error))

    failures = 0
    with ThreadPoolExecutor(min(limits.cores(), job.hardware.cores or len(_CHECKS))) as threads:
        for name, (status, remark) in zip(_CHECKS, threads.map(verdict_of, _CHECKS), strict=True):
            print(f"{status:<9}{name}", flush=True)
            if remark:
                print(textwrap.indent(credentials.scrub(remark, credentials.in_use), " " * 9), flush=True)
            failures += status == "FAILED"
    if failures:
        sys.exit(1)
