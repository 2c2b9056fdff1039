"""Between saved agents and MLflow, after training."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import mlflow.pyfunc
from mlflow import MlflowClient

from rlsweep.errors import UsageError, describe
from rlsweep.store.address import Address
from rlsweep.store.run import RunFolder
from rlsweep.store.sweep import SweepFolder
from rlsweep.tracking import set_variables
from rlsweep.tracking.database import connect
from rlsweep.tracking.keys import key_for
from rlsweep.tracking.mirror import Mirror, catch_up


@contextmanager
def _store(address: Address, purpose: str) -> Iterator[MlflowClient]:
    if address.server is None and not address.database.exists():
        raise UsageError(f"Cannot {purpose}: there is no MLflow store in {address.runs_dir}.")
    try:
        set_variables()
        yield connect(address)
    except Exception as error:
        raise UsageError(f"Cannot {purpose}. {address.redact(describe(error))[:300]}") from error


def run_id_of(address: Address, run: RunFolder) -> str:
    with _store(address, "find the run in MLflow") as client:
        catch_up(client, address)
        if run_id := Mirror(client, address, SweepFolder(run.path.parent)).run_id(run):
            return run_id
        raise UsageError("It is not in this store, or has been deleted from it.")


def download_checkpoint(address: Address, run_id: str, name: str, folder: Path) -> Path:
    with _store(address, f"get the {name} checkpoint of the MLflow run {run_id}") as client:
        return Path(client.download_artifacts(run_id, f"checkpoints/{name}.pt", str(folder)))


def attach(address: Address, run_id: str, step: int, metrics: Mapping[str, float], files: Sequence[Path]) -> None:
    with _store(address, "add the evaluation to MLflow") as client:
        for name, value in metrics.items():
            client.log_metric(run_id, key_for(name), value, step=step)
        for path in files:
            client.log_artifact(run_id, str(path), "evaluations")


def log_model(address: Address, run_id: str, program: Path) -> str:
    """Returns its URI. The model is the program and a loader in plain text, so it needs neither pickles nor rlsweep."""
    with _store(address, "log the model") as client, tempfile.TemporaryDirectory() as scratch:
        loader, folder = Path(__file__).with_name("exported_model.py"), f"{scratch}/model"
        artifacts, needs = {"program": str(program)}, ["numpy", "pandas", "torch"]
        mlflow.pyfunc.save_model(folder, python_model=str(loader), artifacts=artifacts, pip_requirements=needs)
        model = client.create_logged_model(client.get_run(run_id).info.experiment_id, "agent", run_id)
        client.log_model_artifacts(model.model_id, folder)
        client.finalize_logged_model(model.model_id, "READY")
        return model.model_uri
