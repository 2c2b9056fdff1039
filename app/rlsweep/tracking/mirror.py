"""Copies a sweep's folder into MLflow. What has been copied is read back from MLflow, so any step can be repeated."""

import functools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType

from rlsweep.settings import flattened
from rlsweep.store.run import MetricsReader, RunFolder, RunRecord, shared_words
from rlsweep.store.sweep import SweepFolder, sweeps_in
from rlsweep.tracking.address import Address
from rlsweep.tracking.database import experiment_id
from rlsweep.tracking.keys import key_for

_STATUS = {"running": "RUNNING", "finished": "FINISHED", "failed": "FAILED", "interrupted": "KILLED"}
_REPORT = "report"


@dataclass
class _Copy:
    """How much of a folder its MLflow run has."""

    run_id: str
    deleted: bool = False
    ended: int | None = None
    """When the run had ended, if it had. One that is continued ends again later."""
    has_params: bool = False
    tags: dict[str, str] = field(default_factory=dict)
    uploaded: dict[Path, int] = field(default_factory=dict)

    @classmethod
    def of(cls, run: Run) -> "_Copy":
        info = run.info
        ended = None if info.status == "RUNNING" else info.end_time
        return cls(info.run_id, info.lifecycle_stage == "deleted", ended, bool(run.data.params), run.data.tags)


class Mirror:
    def __init__(self, client: MlflowClient, address: Address, sweep: SweepFolder) -> None:
        self._client, self._address, self._sweep, self._record = client, address, sweep, sweep.record()
        self._experiments: dict[str, str] = {}
        self._copies: dict[str, _Copy] = {}
        self._readers: dict[RunFolder, MetricsReader] = {}
        self._done: set[RunFolder] = set()

    def _experiment(self, name: str) -> str:
        """On first use, this also finds what the experiment has of the sweep already."""
        if name not in self._experiments:
            experiment, token = experiment_id(self._client, self._address, name), None
            while True:
                wanted = f"tags.sweep_id = '{self._record.id}'"
                page = self._client.search_runs([experiment], wanted, ViewType.ALL, page_token=token)
                self._copies |= {run.data.tags["folder"]: _Copy.of(run) for run in page}
                if not (token := page.token):
                    break
            self._experiments[name] = experiment
        return self._experiments[name]

    def update(self, runs: Sequence[RunFolder] = ()) -> None:
        """All runs, or those of one Slurm task. With a server, the tasks see to their own."""
        if not runs and self._address.is_http and self._sweep.tasks_path.exists():
            return
        for run in runs or self._sweep.runs():
            if run not in self._done and (record := run.record()).status != "pending":
                self._update_run(run, record)  # the status first: once it is final, so are the files

    def finish(self) -> None:
        """For a sweep that no command is training."""
        self.update()
        if self._sweep.report_path.exists() and self._experiments:
            experiment, name = next(iter(self._experiments.values())), f"report {self._sweep.path.name}"
            copy = self._copies.get(_REPORT) or self._create(experiment, _REPORT, name, None, {"kind": "report"})
            if not copy.deleted:
                self._client.log_artifacts(copy.run_id, str(self._sweep.report_path))
                self._client.set_terminated(copy.run_id)
        self._sweep.update(tracked=not self._sweep.tasks_path.exists())

    def run_id(self, run: RunFolder) -> str | None:
        """None if MLflow does not have the run, or it has been deleted there."""
        self._experiment(run.config()["name"])
        copy = self._copies.get(run.path.name)
        return copy.run_id if copy and not copy.deleted else None

    def _create(self, experiment: str, folder: str, name: str, started: float | None, tags: dict[str, str]) -> _Copy:
        record = self._record
        tags = tags | {"sweep": self._sweep.path.name, "sweep_id": record.id, "folder": folder}
        tags |= {"command": record.command[:8000], **{f"version.{key}": text for key, text in record.versions.items()}}
        run = self._client.create_run(experiment, _milliseconds(started), tags, name[:250])
        self._copies[folder] = _Copy(run.info.run_id)
        return self._copies[folder]

    @functools.cached_property
    def _shared_words(self) -> list[str]:
        """These go last in a run's name, as the UI shows only its start."""
        return shared_words(self._sweep.runs())

    def _update_run(self, run: RunFolder, record: RunRecord) -> None:
        config = run.config()
        experiment = self._experiment(config["name"])
        tags = {"kind": "job", "algorithm": record.algorithm, "environment": record.environment}
        tags |= {"configuration": record.configuration[:8000], **({"stage": record.stage} if record.stage else {})}
        name = " ".join(sorted(record.name.split(" "), key=self._shared_words.__contains__))
        copy = self._copies.get(run.path.name) or self._create(experiment, run.path.name, name, record.started, tags)
        if not copy.deleted and (copy.ended is None or copy.ended != _milliseconds(record.ended)):
            if copy.ended:
                self._client.update_run(copy.run_id, "RUNNING")
                copy.ended = None
            self._copy_metrics(run, record, copy, [] if copy.has_params else _params(config))
            self._copy_files(run, record, copy)
            if record.over:
                self._client.set_terminated(copy.run_id, _STATUS[record.status], _milliseconds(record.ended))
        if record.over:
            self._done.add(run)

    def _copy_metrics(self, run: RunFolder, record: RunRecord, copy: _Copy, params: list[Param]) -> None:
        step = int(copy.tags.get("step", -1))  # after a kill, a run takes some steps again
        rows = [row for row in self._readers.setdefault(run, MetricsReader(run)).new_rows() if row["step"] > step]
        metrics = [
            Metric(key_for(key), value, int(row["timestamp"] * 1000), row["step"])
            for row in rows
            for key, value in row.items()
            if key not in ("step", "timestamp")
        ]
        if metrics or params:
            self._client.log_batch(copy.run_id, metrics, params)
            copy.has_params = True
        tags = {"step": str(rows[-1]["step"] if rows else step), **record.tags}
        tags |= {"error": record.error[:8000]} if record.error else {}
        if changed := [RunTag(key, text) for key, text in tags.items() if copy.tags.get(key) != text]:
            self._client.log_batch(copy.run_id, tags=changed)  # after what `step` vouches for
        if "error" in copy.tags and not record.error:
            self._client.delete_tag(copy.run_id, "error")
        copy.tags = tags

    def _copy_files(self, run: RunFolder, record: RunRecord, copy: _Copy) -> None:
        files = [run.config_path, run.plot_path, run.checkpoint_path("latest"), run.checkpoint_path("best")]
        for path in [*files, run.log_path] if record.over else files:
            if path.exists() and (changed := path.stat().st_mtime_ns) != copy.uploaded.get(path):
                self._client.log_artifact(copy.run_id, str(path), None if path.parent == run.path else path.parent.name)
                copy.uploaded[path] = changed


def catch_up(client: MlflowClient, address: Address) -> None:
    """Finish tracking the sweeps whose command was killed, or could not reach this store."""
    for sweep in sweeps_in(address.runs_dir):
        record = sweep.record()
        if not record.tracked and record.tracker == address.fingerprint:
            with suppress(BlockingIOError), sweep.in_use(alone=True, wait=False):  # unless it is still being trained
                sweep.end_unfinished_runs()
                Mirror(client, address, sweep).finish()


def _params(config: dict[str, Any]) -> list[Param]:
    """A key with a dot in it is quoted, as it would pass for a nested one."""
    return [
        Param(key_for(".".join(repr(key) if "." in key else key for key in keys)), str(value)[:6000])
        for keys, value in flattened(config)
    ]


def _milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None else int(seconds * 1000)
