"""The `rlsweep` command. Without a verb it is a Hydra app. Imports are late, so that each path loads only its own."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from rlsweep.processes import start_server

_ONLY_PRINTS = ("-h", "--help", "--hydra-help", "--version", "-c", "--cfg", "-i", "--info", "-sc", "--shell-completion")


def main() -> None:
    gc.disable()  # this process mostly imports, and ends with its sweep; the tracker collects now and then
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on the workers' cores
    sys.path.append(str(Path.cwd()))  # for the user's own environments
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)
    arguments = sys.argv[1:]
    verb = _VERBS.get(arguments[0]) if arguments else None
    if not verb and not any(argument.partition("=")[0] in _ONLY_PRINTS for argument in arguments):
        start_server()  # torch loads on another core while the config is checked
    try:
        from rlsweep.config.explain import exit_on_bad_input

        with exit_on_bad_input():
            verb(arguments[1:]) if verb else _train(arguments)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # spares the interpreter a long last collection


def _train(arguments: list[str]) -> None:
    from rlsweep.config.arguments import arrange_for_hydra
    from rlsweep.sweep.hydra_app import run_hydra

    sys.argv[1:] = arrange_for_hydra(arguments)
    run_hydra()


def _resume(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("rlsweep resume", description="Continue a sweep or a run, or extend it.")
    parser.add_argument("path", type=Path, help="the folder of a sweep or of a run")
    parser.add_argument("overrides", nargs="*", help="total_steps=N to extend it, or other hardware")
    options = parser.parse_args(arguments)
    start_server()

    from rlsweep.sweep.resume import resume

    resume(options.path, options.overrides)


def _ui(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("rlsweep ui", description="Serve the MLflow UI on the runs so far, on loopback.")
    parser.add_argument("--runs-dir", type=Path, default=Path("runs"))
    parser.add_argument("--port", type=int, help="default: the first free one from 5000")
    options = parser.parse_args([f"--{a.replace('_', '-', 1)}" if a.startswith("runs_dir=") else a for a in arguments])

    from rlsweep.tracking.ui import serve

    serve(options.runs_dir, options.port)


_VERBS: dict[str, Callable[[list[str]], None]] = {"resume": _resume, "ui": _ui}
