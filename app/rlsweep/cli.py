"""The `rlsweep` command. Without a verb it is a Hydra app. Imports are late, so that each path loads only its own."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from rlsweep.errors import UsageError

_ONLY_PRINTS = ("-h", "--help", "--hydra-help", "--version", "-c", "--cfg", "-i", "--info", "-sc", "--shell-completion")


def main() -> None:
    gc.disable()  # this process mostly imports, and ends with its sweep; the tracker collects now and then
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on the workers' cores
    sys.path.append(str(Path.cwd()))  # for the user's own environments
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)
    verbs: dict[str, Callable[[list[str]], None]] = {"ui": _ui}
    arguments = sys.argv[1:]
    try:
        if arguments and arguments[0] in verbs:
            verbs[arguments[0]](arguments[1:])
        else:
            _train(arguments)
    except (UsageError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # spares the interpreter a long last collection


def _train(arguments: list[str]) -> None:
    if not any(argument.partition("=")[0] in _ONLY_PRINTS for argument in arguments):
        from rlsweep.processes import start_server

        start_server()  # torch loads on another core while the config is checked

    from rlsweep.config.arguments import arrange_for_hydra
    from rlsweep.config.explain import CONFIG_ERRORS, explain
    from rlsweep.sweep.hydra_app import run_hydra
    from rlsweep.sweep.session import UnfinishedRuns

    wants_traceback = os.environ.get("HYDRA_FULL_ERROR") == "1"
    os.environ["HYDRA_FULL_ERROR"] = "1"  # makes Hydra pass errors on instead of printing them
    try:
        sys.argv[1:] = arrange_for_hydra(arguments)
        run_hydra()
    except UnfinishedRuns:
        sys.exit(1)
    except CONFIG_ERRORS as error:
        if wants_traceback:
            raise
        raise UsageError(explain(error)) from error


def _ui(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("rlsweep ui", description="Serve the MLflow UI on the runs so far, on loopback.")
    parser.add_argument("--runs-dir", type=Path, default=Path("runs"))
    parser.add_argument("--port", type=int, help="default: the first free one from 5000")
    options = parser.parse_args([f"--{a.replace('_', '-', 1)}" if a.startswith("runs_dir=") else a for a in arguments])

    from rlsweep.tracking.ui import serve

    serve(options.runs_dir, options.port)
