"""The `rlsweep` command. Without a verb it is a Hydra app. Imports are late, so that each path loads only its own."""

import gc
import os
import signal
import sys
from pathlib import Path

from rlsweep.completion import complete
from rlsweep.parallel.fork_server import start_server
from rlsweep.parallel.signals import repeat_when_lost
from rlsweep.verbs import VERBS, run_verb, train

_ONLY_PRINTS = ("-h", "--help", "--hydra-help", "--version", "-c", "--cfg", "-i", "--info", "-sc", "--shell-completion")


def main() -> None:
    gc.disable()  # this process mostly imports, and ends with its sweep; the tracker collects now and then
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on the workers' cores
    sys.path.append(str(Path.cwd()))  # for the user's own environments
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)
    repeat_when_lost(KeyboardInterrupt)
    arguments = sys.argv[1:]
    verb = arguments[0] if arguments and arguments[0] in VERBS else None
    if (
        arguments[:1] == ["-sc"]
        and arguments[-1].startswith("query=")
        and not complete(arguments[-1].partition("=")[2])
    ):
        return
    if not verb and not any(argument.partition("=")[0] in _ONLY_PRINTS for argument in arguments):
        start_server()  # torch loads on another core while the config is checked
    try:
        from rlsweep.config.explain import exit_on_bad_input

        with exit_on_bad_input():
            run_verb(verb, arguments[1:]) if verb else train(arguments)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        if "triton" not in sys.modules:  # which export loads, and which lists all that is left as leaks
            gc.freeze()  # spares the interpreter a long last collection
