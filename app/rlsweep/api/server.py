"""The process that runs a caller's commands. It loads the libraries once, and forks for each command.

So each starts at once, and none sees the modules or the settings of another.
"""

import gc
import importlib
import multiprocessing
import os
import runpy
import signal
import sys
import traceback
import types
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from rlsweep import cli
from rlsweep.api.messages import Ended, Order, Started
from rlsweep.parallel import fork_server

_IDLE_SECONDS = 900
_LIBRARIES = "config.explain", "sweep.hydra_app", "report.write", "tracking.mirror", "envs.adapters.gymnasium_settings"


def serve() -> None:
    """Until the caller has gone, or has no use for it for a while."""
    caller = Connection(int(sys.argv[1]))
    os.set_inheritable(caller.fileno(), False)
    gc.disable()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    fork_server.preloaded.append("torch.fx.experimental.symbolic_shapes")  # which a first backward pass imports
    fork_server.start_server()
    _warm_up()
    gc.freeze()
    with suppress(EOFError, ConnectionError):
        while caller.poll(_IDLE_SECONDS):
            _run(caller.recv(), caller)


def _warm_up() -> None:
    """Imports and first calls, which every command would otherwise repeat."""
    for name in _LIBRARIES:
        importlib.import_module(f"rlsweep.{name}")
    from rlsweep.config.compose import compose_plain
    from rlsweep.config.schema import parse_job
    from rlsweep.report import drawing
    from rlsweep.tracking import database

    with suppress(Exception):  # the command will say what is wrong
        parse_job(compose_plain(["seed=0", "environment=cartpole", "algorithm.gamma=0.9"]))
    drawing.warm_up()
    database.warm_up()


def _run(order: Order, caller: Connection) -> None:
    fork_server.revive()
    outcome, childs_end = multiprocessing.Pipe(duplex=False)
    command = multiprocessing.get_context("fork").Process(target=_command, args=(order, childs_end, caller))
    command.start()
    childs_end.close()
    try:
        caller.send(Started(command.pid or 0))
        if caller in wait([caller, outcome]):  # which only sends between commands
            raise EOFError
        try:
            ended = outcome.recv()
        except EOFError:
            command.join()
            ended = Ended(1, f"The command's process ended with the status {command.exitcode}.", None)
        caller.send(ended)
    except EOFError, ConnectionError:
        command.terminate()
        raise
    finally:
        command.join()


def _command(order: Order, outcome: Connection, caller: Connection) -> None:
    from rlsweep.config import arguments, explain
    from rlsweep.sweep import session
    from rlsweep.training import progress

    caller.close()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    fork_server.share_the_parents()
    importlib.invalidate_caches()
    sys.argv = ["rlsweep", *order.arguments]
    arguments.command_line[:], progress.Display.columns = sys.argv, order.columns
    errors: list[str] = []
    explain.on_error, status = errors.append, 0
    try:
        if order.main:
            main = sys.modules["__main__"] = types.ModuleType("__main__")
            vars(main).update(runpy.run_path(str(order.main), run_name="__main__"))
        cli.main()
    except SystemExit as ending:
        status = int(ending.code or 0)
    except KeyboardInterrupt:
        status = 130
    except BaseException:
        status, errors = 1, [traceback.format_exc()]
    sys.stdout.flush()
    outcome.send(Ended(status, "\n".join(errors), session.last_reported))
