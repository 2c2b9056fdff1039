"""The MLflow UI on the runs so far."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from rlsweep.errors import UsageError, describe
from rlsweep.store.address import Address
from rlsweep.store.links import note_serving, runs_page
from rlsweep.store.locate import first_config
from rlsweep.store.sweep import sweeps_in
from rlsweep.tracking.database import connect, experiment_id
from rlsweep.tracking.mirror import catch_up

_HOST, _FIRST_PORT = "127.0.0.1", 5000


def serve(runs_dir: Path, port: int | None) -> None:
    """Until Ctrl-C. With a tracking server set, only print the link to it."""
    address = Address.of(runs_dir, Path.cwd())
    runs = list(filter(None, map(first_config, sweeps_in(address.runs_dir))))
    if not runs and not address.database.exists():
        raise UsageError(f"There are no runs in {address.runs_dir}. Run a sweep first, or give --runs-dir.")
    try:
        client = connect(address, patience=30)
        catch_up(client, address)
        experiment = experiment_id(client, address, runs[-1]["name"]) if runs else "0"
    except Exception as error:
        raise UsageError(f"Cannot open the MLflow store. {address.redact(describe(error))[:300]}") from error
    page = runs_page(experiment)
    if address.is_http:
        print(address.redact(address.uri).rstrip("/") + page)
        return
    if port is not None and not _is_free(port):
        raise UsageError(f"Port {port} is not free. Leave out --port to take one that is.")
    _run_server(address, port or next(filter(_is_free, range(_FIRST_PORT, 2**16))), page)


def _is_free(port: int) -> bool:
    try:
        socket.create_server((_HOST, port)).close()
    except OSError, OverflowError:
        return False
    return True


def _run_server(address: Address, port: int, page: str) -> None:
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--host", _HOST, "--port", str(port), "--workers", "1"]
    command += ["--no-serve-artifacts", "--default-artifact-root", (address.runs_dir / "artifacts").as_uri()]
    # The defaults start 16 processes. The store's address goes by variable, where `ps` does not show a password.
    variables = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_BACKEND_STORE_URI": address.uri}
    log_path = address.runs_dir / ".ui.log"
    with log_path.open("w") as log:
        server = psutil.Popen(command, env=os.environ | variables, stdout=log, stderr=subprocess.STDOUT)
    try:
        while server.poll() is None and _is_free(port):
            time.sleep(0.1)
        if server.poll() is None:
            note_serving(address.runs_dir, f"http://{_HOST}:{port}")
            print(f"MLflow UI (Ctrl-C to stop): http://{_HOST}:{port}{page}", flush=True)
        if server.wait() not in (0, -signal.SIGINT):
            raise UsageError(f"The MLflow server stopped. Its output is in {log_path}.")
    except KeyboardInterrupt:
        pass
    finally:
        with suppress(psutil.NoSuchProcess):
            family = [server, *server.children(recursive=True)]
            for process in family:
                process.terminate()
            psutil.wait_procs(family, timeout=10)
