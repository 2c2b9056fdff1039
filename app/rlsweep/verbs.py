"""The arguments of each verb. Imports are late, so that `--help` and a wrong argument are quick."""

import argparse
import gc
import re
import sys
import time
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rlsweep.errors import UsageError
from rlsweep.parallel.fork_server import start_server

if TYPE_CHECKING:
    from rlsweep.agent.saved import Saved

TAKE_OVERRIDES = "check", "tune"

_SWEEP = "a sweep's folder, its name, or latest"
_RUN = "a run's folder, SWEEP/best, SWEEP/NUMBER, a checkpoint file or an MLflow run id"


class Verb(NamedTuple):
    description: str
    declare: Callable[[ArgumentParser], Any]
    run: Callable[[Namespace], None]

    def parser(self, name: str) -> ArgumentParser:
        self.declare(parser := ArgumentParser(f"rlsweep {name}", description=self.description))
        return parser


def flags_of(name: str) -> list[str]:
    return re.findall(r"--[a-z-]+", VERBS[name].parser(name).format_usage())


def run_verb(name: str, arguments: list[str]) -> None:
    """An option may also be written as Hydra's overrides are: `runs_dir=X` for `--runs-dir X`, `video=true`."""
    if name in TAKE_OVERRIDES and not {"-h", "--help"} & set(arguments):
        return VERBS[name].run(Namespace(overrides=arguments))  # they are Hydra's
    spelled = []
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if equals and (flag := f"--{key.replace('_', '-')}") in flags_of(name) and not Path(argument).exists():
            argument = {"true": flag, "false": f"--no-{flag[2:]}"}.get(value.lower(), f"{flag}={value}")
        spelled.append(argument)
    return VERBS[name].run(VERBS[name].parser(name).parse_intermixed_args(spelled))


def train(arguments: list[str]) -> None:
    """The command without a verb."""
    from rlsweep.config.arguments import arrange_for_hydra
    from rlsweep.sweep.hydra_app import run_hydra

    sys.argv[1:] = arrange_for_hydra(arguments, VERBS)
    run_hydra()


def _at_least(smallest: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not float(text).is_integer() or float(text) < smallest:
            raise argparse.ArgumentTypeError(f"should be a whole number, at least {smallest}")
        return int(float(text))

    return whole_number


def _declare_runs_dir(parser: ArgumentParser) -> None:
    parser.add_argument("--runs-dir", type=Path, default=Path("runs"), help="where the sweeps and MLflow's store are")


def _looked_up(where: str, options: Namespace) -> Path:
    from rlsweep.report.lookup import look_up

    return look_up(where, options.runs_dir)


def _list(options: Namespace) -> None:
    from rlsweep.report.listing import listing

    print(listing(options.runs_dir))


def _declare_resume(parser: ArgumentParser) -> None:
    parser.add_argument("sweep", metavar="SWEEP", help=f"{_SWEEP}; or one of its runs")
    parser.add_argument("overrides", nargs="*", help="total_steps=N, seed='range(N)', stop.KEY=X, or other hardware")
    parser.add_argument("--empty-replay", action="store_true", help="extend runs whose replay was not kept")
    parser.add_argument("--changed-code", action="store_true", help="add seeds although your code has changed")
    _declare_runs_dir(parser)


def _resume(options: Namespace) -> None:
    start_server()

    from rlsweep.sweep.resume import resume

    resume(_looked_up(options.sweep, options), options.overrides, options.empty_replay, options.changed_code)


def _declare_report(parser: ArgumentParser) -> None:
    parser.add_argument("sweeps", nargs="+", metavar="SWEEP", help=_SWEEP)
    parser.add_argument("--out", type=Path, help="default: its report folder, or a new one beside several")
    _declare_runs_dir(parser)


def _report(options: Namespace) -> None:
    from rlsweep.report.write import write_report
    from rlsweep.store.locate import sweep_and_runs
    from rlsweep.store.sweep import SweepFolder

    paths = [_looked_up(where, options) for where in options.sweeps]
    sweeps = list(dict.fromkeys(sweep_and_runs(path)[0] for path in paths))
    for path in paths:
        if not SweepFolder(path).exists:
            raise UsageError(f"{path} is one run, and a report is of whole sweeps. Name {path.parent}.")
    merged = sweeps[0].path.parent / "reports" / time.strftime("%Y-%m-%d_%H-%M-%S")
    print(write_report(sweeps, options.out or (sweeps[0].report_path if len(sweeps) == 1 else merged)))


def _declare_agent(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help=_RUN)
    parser.add_argument("--checkpoint", choices=["latest", "best"], help="default: latest")
    parser.add_argument("--sample", action=BooleanOptionalAction, help="default: as its evaluation did")
    _declare_runs_dir(parser)


def _saved(options: Namespace, where: str | Path, playing: bool) -> Saved:
    import torch

    from rlsweep.agent.saved import Saved

    if not gc.isenabled():
        gc.freeze()
        gc.enable()
    torch.set_num_threads(1)  # batches are small, and threads that wait for each other crawl on a busy machine
    return Saved.find(where, options.checkpoint, options.runs_dir, playing).evaluated(sample_actions=options.sample)


def _declare_evaluate(parser: ArgumentParser) -> None:
    _declare_agent(parser)
    parser.add_argument(
        "overrides", nargs="*", help="such as +evaluation.kwargs.split=test or evaluation.baselines=[random]"
    )
    parser.add_argument("--episodes", type=_at_least(1), help="default: the run's evaluation.episodes")
    parser.add_argument("--seed", type=_at_least(0), default=0)
    parser.add_argument("--video", action=BooleanOptionalAction, help="film an episode, for MLflow too")


def _evaluate(options: Namespace) -> None:
    from rlsweep.agent.evaluate import evaluate
    from rlsweep.agent.evaluate_sweep import evaluate_sweep
    from rlsweep.store.sweep import SweepFolder
    from rlsweep.training.finding import is_run_id

    def load(where: str | Path) -> Saved:
        return _saved(options, where, True).evaluated(episodes=options.episodes).overridden(options.overrides)

    where = options.run if is_run_id(options.run) else _looked_up(options.run, options)
    sweep = SweepFolder(Path(where).resolve())
    which: Any = options.checkpoint or "latest"
    if not sweep.exists:
        evaluate(load(where), options.seed, options.video, options.overrides)
    elif not evaluate_sweep(sweep, which, lambda run: load(run.path), options.seed, options.overrides, options.video):
        sys.exit(1)


def _declare_export(parser: ArgumentParser) -> None:
    _declare_agent(parser)
    parser.add_argument("--out", type=Path, help="FILE.pt2 or FILE.onnx; default: CHECKPOINT.pt2 in the run's folder")
    parser.add_argument("--mlflow", action=BooleanOptionalAction, help="log it as an MLflow model too")


def _export(options: Namespace) -> None:
    if options.out and options.out.suffix not in (".pt2", ".onnx"):
        raise UsageError(f"The name of an exported agent ends in .pt2 or .onnx, and {options.out.name} does not.")
    if options.out and not options.out.parent.is_dir():
        raise UsageError(f"The folder {options.out.parent} does not exist.")

    from rlsweep.agent.export import export

    export(_saved(options, options.run, False), options.out, options.mlflow)


def _declare_ui(parser: ArgumentParser) -> None:
    _declare_runs_dir(parser)
    parser.add_argument("--port", type=int, help="default: the first free one from 5000")


def _ui(options: Namespace) -> None:
    from rlsweep.tracking.ui import serve

    serve(options.runs_dir, options.port)


def _declare_check(parser: ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", help="those of one run, such as algorithm=sac network.module=my.Net")
    parser.add_argument("--config-dir", help="a folder of your own config files")


def _check(options: Namespace) -> None:
    start_server()

    from rlsweep.checks.command import check

    check(options.overrides)


def _declare_tune(parser: ArgumentParser) -> None:
    examples = "algorithm=ppo environment=acrobot hydra.sweeper.minutes=10 'algorithm.clip=interval(0.1,0.4)'"
    parser.add_argument("overrides", nargs="*", help=f"such as {examples}; --cfg hydra -p hydra.sweeper shows the rest")
    parser.add_argument("--config-dir", help="a folder of your own config files")


def _tune(options: Namespace) -> None:
    start_server()
    train(["-m", "hydra/sweeper=tune", "hydra.sweeper.add_ranges=true", *options.overrides])


VERBS = {
    "tune": Verb(
        "Search for better settings, and score the best beside the defaults on new seeds.", _declare_tune, _tune
    ),
    "check": Verb(
        "Check an environment, a network and a trainer in seconds. Nothing is stored.", _declare_check, _check
    ),
    "list": Verb("Show each sweep's name, age, status, size and best score.", _declare_runs_dir, _list),
    "resume": Verb("Continue a sweep or a run, extend it, or add seeds.", _declare_resume, _resume),
    "report": Verb("Rebuild a sweep's report, or merge several.", _declare_report, _report),
    "evaluate": Verb("Score a saved agent, or every run of a sweep, on new episodes.", _declare_evaluate, _evaluate),
    "export": Verb("Write a saved agent as a program that runs without rlsweep.", _declare_export, _export),
    "ui": Verb("Serve the MLflow UI on the runs so far, on loopback.", _declare_ui, _ui),
}
