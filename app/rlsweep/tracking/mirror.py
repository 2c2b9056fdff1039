"""Copies a sweep's folder into MLflow. What has been copied is read back from MLflow, so any step can be repeated."""

import dataclasses
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import Timeout
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType

from rlsweep.store.run import RunFolder, RunRecord
from rlsweep.store.sweep import SweepFolder, sweeps_in
from rlsweep.tracking.address import Address
from rlsweep.tracking.database import experiment_id

_STATUS = {"running": "RUNNING", "finished": "FINISHED", "failed": "FAILED", "interrupted": "KILLED"}
_REPORT = "report"


@dataclass
class _Copy:
    """How much of a folder its MLflow run has."""

    run_id: str
    step: int = -1
    closed: bool = False
    sizes: list[int] = field(default_factory=list)
    uploaded: dict[Path, int] = field(default_factory=dict)

    @classmethod
    def of(cls, run: Run) -> "_Copy":
        closed = run.info.lifecycle_stage == "deleted" or run.info.status != "RUNNING"
        return cls(run.info.run_id, int(run.data.tags.get("step", -1)), closed)


class Mirror:
    def __init__(self, client: MlflowClient, address: Address, sweep: SweepFolder) -> None:
        self._client, self._sweep, self._record = client, sweep, sweep.record()
        self._configs = {run: run.config() for run in sweep.runs()}
        names = dict.fromkeys(config["name"] for config in self._configs.values())
        self._experiments = {name: experiment_id(client, address, name) for name in names}
        self._copies = {run.data.tags["folder"]: _Copy.of(run) for run in self._existing_runs()}

    def _existing_runs(self) -> Iterator[Run]:
        token, experiments = None, list(self._experiments.values())
        while experiments:
            page = self._client.search_runs(
                experiments, f"tags.sweep_id = '{self._record.id}'", ViewType.ALL, page_token=token
            )
            yield from page
            if not (token := page.token):
                return

    def update(self) -> None:
        for run in self._configs:
            copy = self._copies.get(run.path.name)
            if not (copy and copy.closed) and run.path.exists():
                self._update_run(run, copy)

    def finish(self) -> None:
        """For a sweep that has ended."""
        self.update()
        if self._sweep.report_path.exists() and self._experiments:
            experiment = next(iter(self._experiments.values()))
            copy = self._copies.get(_REPORT) or self._create(
                experiment, _REPORT, f"report {self._sweep.path.name}", None, {"kind": "report"}
            )
            if not copy.closed:
                self._client.log_artifacts(copy.run_id, str(self._sweep.report_path))
                self._client.set_terminated(copy.run_id)
        self._sweep.write(dataclasses.replace(self._record, tracked=True))

    def _create(self, experiment: str, folder: str, name: str, started: float | None, tags: dict[str, str]) -> _Copy:
        record = self._record
        tags = tags | {
            "sweep": self._sweep.path.name,
            "sweep_id": record.id,
            "folder": folder,
            "command": record.command[:8000],
        }
        tags |= {f"version.{library}": version for library, version in record.versions.items()}
        run = self._client.create_run(experiment, _milliseconds(started), tags, name[:250])
        self._copies[folder] = _Copy(run.info.run_id)
        return self._copies[folder]

    def _update_run(self, run: RunFolder, copy: _Copy | None) -> None:
        record, config = run.record(), self._configs[run]  # the status first: once it is final, so are the files
        if record.status == "pending":
            return
        if copy is None:
            tags = {"kind": "job", "algorithm": record.algorithm, "environment": record.environment}
            tags["configuration"] = record.configuration
            copy = self._create(self._experiments[config["name"]], run.path.name, record.name, record.started, tags)
        if (sizes := run.bookmark()) != copy.sizes or record.over:
            self._copy_metrics(run, record, copy, params=[] if copy.sizes else list(_params(config)))
            copy.sizes = sizes
        files = [run.config_path, run.plot_path, run.checkpoint_path("latest"), run.checkpoint_path("best")]
        for path in [*files, run.log_path] if record.over else files:
            if path.exists() and (changed := path.stat().st_mtime_ns) != copy.uploaded.get(path):
                self._client.log_artifact(copy.run_id, str(path), None if path.parent == run.path else path.parent.name)
                copy.uploaded[path] = changed
        if record.over:
            self._client.set_terminated(copy.run_id, _STATUS[record.status], _milliseconds(record.ended))
            copy.closed = True

    def _copy_metrics(self, run: RunFolder, record: RunRecord, copy: _Copy, params: list[Param]) -> None:
        rows = [row for row in run.metrics() if row["step"] > copy.step]
        metrics = [
            Metric(key, value, int(row["timestamp"] * 1000), row["step"])
            for row in rows
            for key, value in row.items()
            if key not in ("step", "timestamp")
        ]
        step = rows[-1]["step"] if rows else copy.step
        tags = {"step": str(step), **record.hardware, **({"error": record.error[:8000]} if record.error else {})}
        self._client.log_batch(copy.run_id, metrics, params)
        self._client.log_batch(
            copy.run_id, tags=[RunTag(*tag) for tag in tags.items()]
        )  # after what `step` vouches for
        copy.step = step


def catch_up(client: MlflowClient, address: Address) -> None:
    """Finish tracking the sweeps whose command was killed, or could not reach this store."""
    for sweep in sweeps_in(address.runs_dir):
        record = sweep.record()
        if record.tracked or record.tracker != address.fingerprint:
            continue
        try:
            with sweep.lock():
                sweep.end_unfinished_runs()
                Mirror(client, address, sweep).finish()
        except Timeout:
            continue  # its command is still at work


def _params(config: dict[str, Any], prefix: str = "") -> Iterator[Param]:
    for key, value in config.items():
        name = prefix + re.sub(r"[^\w\-. :]", "_", str(key))
        if isinstance(value, dict) and value:
            yield from _params(value, f"{name}.")
        else:
            yield Param(name[:250], str(value)[:6000])


def _milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None else int(seconds * 1000)
