"""The arguments of each verb. Imports are late, so that `--help` and a wrong argument are quick."""

import argparse
import gc
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlsweep.errors import UsageError
from rlsweep.parallel.fork_server import start_server

if TYPE_CHECKING:
    from rlsweep.agent.saved import Saved


def _parse(parser: argparse.ArgumentParser, arguments: list[str]) -> argparse.Namespace:
    """An option may also be written as Hydra's overrides are: `runs_dir=X` for `--runs-dir X`, `video=true`."""
    spelled = []
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if equals and re.fullmatch("[a-z_]+", key) and not Path(argument).exists():
            flag = key.replace("_", "-")
            argument = {"true": f"--{flag}", "false": f"--no-{flag}"}.get(value.lower(), f"--{flag}={value}")
        spelled.append(argument)
    return parser.parse_intermixed_args(spelled)


def _at_least(smallest: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not float(text).is_integer() or float(text) < smallest:
            raise argparse.ArgumentTypeError(f"should be a whole number, at least {smallest}")
        return int(float(text))

    return whole_number


def _resume(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("rlsweep resume", description="Continue a sweep or a run, or extend it.")
    parser.add_argument("path", type=Path, help="the folder of a sweep or of a run")
    parser.add_argument("overrides", nargs="*", help="total_steps=N to extend it, or other hardware")
    parser.add_argument("--empty-replay", action="store_true", help="extend runs whose replay was not kept")
    options = parser.parse_intermixed_args(arguments)
    start_server()

    from rlsweep.sweep.resume import resume

    resume(options.path, options.overrides, options.empty_replay)


def _report(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("rlsweep report", description="Rebuild a sweep's report, or merge several.")
    parser.add_argument("sweeps", nargs="+", type=Path, metavar="SWEEP", help="a sweep's folder")
    parser.add_argument("--out", type=Path, help="default: its report folder, or a new one beside several")
    options = _parse(parser, arguments)

    from rlsweep.report.write import write_report
    from rlsweep.store.locate import sweep_and_runs
    from rlsweep.store.sweep import SweepFolder

    sweeps = list(dict.fromkeys(sweep_and_runs(path)[0] for path in options.sweeps))
    for path in options.sweeps:
        if not SweepFolder(path).exists:
            raise UsageError(f"{path} is one run, and a report is of whole sweeps. Name {path.parent}.")
    merged = sweeps[0].path.parent / "reports" / time.strftime("%Y-%m-%d_%H-%M-%S")
    print(write_report(sweeps, options.out or (sweeps[0].report_path if len(sweeps) == 1 else merged)))


def _agent_parser(verb: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"rlsweep {verb}", description=description)
    parser.add_argument("run", metavar="RUN", help="a run's folder, a checkpoint file or an MLflow run id")
    parser.add_argument("--checkpoint", choices=["latest", "best"], help="default: latest")
    parser.add_argument("--sample", action=argparse.BooleanOptionalAction, help="default: as its evaluation did")
    parser.add_argument("--runs-dir", type=Path, default=Path("runs"), help="where the store for a run id is")
    return parser


def _saved(options: argparse.Namespace, where: str | Path) -> "Saved":
    import torch

    from rlsweep.agent.saved import Saved

    if not gc.isenabled():
        gc.freeze()
        gc.enable()
    torch.set_num_threads(1)  # batches are small, and threads that wait for each other crawl on a busy machine
    return Saved.find(where, options.checkpoint, options.runs_dir).evaluated(sample_actions=options.sample)


def _evaluate(arguments: list[str]) -> None:
    parser = _agent_parser("evaluate", "Score a saved agent, or every run of a sweep, on new episodes.")
    parser.add_argument(
        "overrides", nargs="*", help="such as +evaluation.kwargs.split=test or evaluation.baselines=[random]"
    )
    parser.add_argument("--episodes", type=_at_least(1), help="default: the run's evaluation.episodes")
    parser.add_argument("--seed", type=_at_least(0), default=0)
    parser.add_argument("--video", action=argparse.BooleanOptionalAction, help="film an episode, for MLflow too")
    options = _parse(parser, arguments)

    from rlsweep.agent.evaluate import evaluate
    from rlsweep.agent.evaluate_sweep import evaluate_sweep
    from rlsweep.store.sweep import SweepFolder

    def load(where: str | Path) -> "Saved":
        return _saved(options, where).evaluated(episodes=options.episodes).overridden(options.overrides)

    sweep = SweepFolder(Path(options.run).resolve())
    which: Any = options.checkpoint or "latest"
    if not sweep.exists:
        evaluate(load(options.run), options.seed, options.video, options.overrides)
    elif not evaluate_sweep(sweep, which, lambda run: load(run.path), options.seed, options.overrides, options.video):
        sys.exit(1)


def _export(arguments: list[str]) -> None:
    parser = _agent_parser("export", "Write a saved agent as a torch.export program, which runs without rlsweep.")
    parser.add_argument("--out", type=Path, help="default: CHECKPOINT.pt2 in the run's folder")
    parser.add_argument("--mlflow", action=argparse.BooleanOptionalAction, help="log it as an MLflow model too")
    options = _parse(parser, arguments)
    if options.out and not options.out.parent.is_dir():
        raise UsageError(f"The folder {options.out.parent} does not exist.")

    from rlsweep.agent.export import export

    export(_saved(options, options.run), options.out, options.mlflow)


def _ui(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("rlsweep ui", description="Serve the MLflow UI on the runs so far, on loopback.")
    parser.add_argument("--runs-dir", type=Path, default=Path("runs"))
    parser.add_argument("--port", type=int, help="default: the first free one from 5000")
    options = _parse(parser, arguments)

    from rlsweep.tracking.ui import serve

    serve(options.runs_dir, options.port)


def _check(arguments: list[str]) -> None:
    if {"-h", "--help"} & set(arguments):
        description = "Check an environment, a network and a trainer in seconds. Nothing is stored."
        parser = argparse.ArgumentParser("rlsweep check", description=description)
        parser.add_argument(
            "overrides", nargs="*", help="those of one run, such as algorithm=sac network.module=my.Net"
        )
        parser.add_argument("--config-dir", help="a folder of your own config files")
        parser.parse_args(["--help"])
    start_server()

    from rlsweep.checks.command import check

    check(arguments)


VERBS = {"check": _check, "resume": _resume, "report": _report, "evaluate": _evaluate, "export": _export, "ui": _ui}
