"""Copies a sweep's folder into MLflow. What has been copied is read back from MLflow, so any step can be repeated."""

import functools
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType
from mlflow.exceptions import MlflowException

from rlsweep.errors import UsageError, describe
from rlsweep.report.episode_plots import EpisodePlots
from rlsweep.report.page import for_mlflow
from rlsweep.settings import flattened
from rlsweep.store.added_settings import learned_settings
from rlsweep.store.address import Address
from rlsweep.store.files import Damaged
from rlsweep.store.links import Links
from rlsweep.store.locate import first_config
from rlsweep.store.objective import Objective
from rlsweep.store.run import MetricsReader, RunFolder, RunRecord, shared_words
from rlsweep.store.sweep import SweepFolder, sweeps_in
from rlsweep.tracking.database import TEST_METRICS, experiment_id, forget
from rlsweep.tracking.keys import key_for
from rlsweep.tracking.views import save_view

_STATUS = {"running": "RUNNING", "finished": "FINISHED", "failed": "FAILED", "interrupted": "KILLED"}
_REFUSALS = "INVALID_PARAMETER_VALUE", "BAD_REQUEST", "RESOURCE_ALREADY_EXISTS"
_REPLACED = "replaced_by"
_REPORT = "report"


@dataclass
class _Copy:
    """How much of a folder its MLflow run has."""

    experiment: str
    run_id: str
    deleted: bool = False
    ended: int | None = None
    """When the run had ended, if it had. One that is continued ends again later."""
    params: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    uploaded: dict[Path, int] = field(default_factory=dict)

    @classmethod
    def of(cls, run: Run) -> _Copy:
        info = run.info
        ended = None if info.status == "RUNNING" else info.end_time
        return cls(
            info.experiment_id, info.run_id, info.lifecycle_stage == "deleted", ended, run.data.params, run.data.tags
        )


class Mirror:
    def __init__(
        self, client: MlflowClient, address: Address, sweep: SweepFolder, plots: EpisodePlots | None = None
    ) -> None:
        self._plots = plots or EpisodePlots()
        self._client, self._address, self._sweep, self._record = client, address, sweep, sweep.record()
        self._experiments: dict[str, str] = {}
        self._copies: dict[str, _Copy] = {}
        self._readers: dict[RunFolder, MetricsReader] = {}
        self._done: dict[RunFolder, float | None] = {}  # a trial, which may yet train on, has the time of its end
        self._given_up: set[RunFolder] = set()
        self.problem: str | None = None
        """Why some run could not be copied. The others are."""

    def _experiment(self, name: str) -> str:
        """On first use, this also finds what the experiment has of the sweep already."""
        if name not in self._experiments:
            experiment, token = experiment_id(self._client, self._address, name), None
            while True:
                wanted = f"tags.sweep_id = '{self._record.id}'"
                page = self._client.search_runs([experiment], wanted, ViewType.ALL, page_token=token)
                self._copies |= {
                    run.data.tags["folder"]: _Copy.of(run) for run in page if _REPLACED not in run.data.tags
                }
                if not (token := page.token):
                    break
            self._experiments[name] = experiment
        return self._experiments[name]

    def update(self, runs: Sequence[RunFolder] = ()) -> None:
        """All runs, or those of one Slurm task. With a server, the tasks see to their own."""
        if not runs and self._address.is_http and self._sweep.tasks_path.exists():
            return
        for run in runs or self._sweep.runs():
            try:
                if run in self._given_up or (run in self._done and self._done[run] is None):
                    continue
                if (record := run.record()).status != "pending" and self._done.get(run, 0) != record.ended:
                    self._update_run(run, record)  # the status first: once it is final, so are the files
            except (Damaged, MlflowException) as error:
                if isinstance(error, MlflowException) and (error.error_code not in _REFUSALS or "state" in str(error)):
                    raise  # it is not this run's fault, or the run has just been deleted
                self._given_up.add(run)
                self.problem = self._address.redact(f"{run.path.name}: {describe(error)}")[:300]

    def finish(self, before_the_report: Callable[[], None] = lambda: None) -> None:
        """For a sweep that no command is training. The report may be rewritten once the runs' links are known."""
        self.update()
        links = self._links()
        links.write(self._sweep.path)
        before_the_report()
        if self._sweep.report_path.exists() and self._experiments:
            # In an experiment of its own, or it would be an empty row wherever all runs are compared.
            experiment = self._experiment(f"{next(iter(self._experiments))} reports")
            name = f"report {self._sweep.path.name}"
            copy = self._copies.get(_REPORT) or self._create(experiment, _REPORT, name, None, {"kind": "report"})
            if not copy.deleted:
                with _report_for_mlflow(self._sweep.report_path) as folder:
                    self._client.log_artifacts(copy.run_id, str(folder))
                self._client.set_terminated(copy.run_id)
        self._sweep.update(tracked=not (self.problem or self._sweep.tasks_path.exists()))

    def _links(self) -> Links:
        jobs = {folder: copy for folder, copy in self._copies.items() if folder != _REPORT and not copy.deleted}
        links = Links(
            self._address.redact(self._address.uri).rstrip("/") if self._address.uri.startswith("http") else None
        )
        links.runs = {folder: (copy.experiment, copy.run_id) for folder, copy in jobs.items()}
        params, records = {name for copy in jobs.values() for name in copy.params}, self._sweep.records().values()
        objective = Objective.parse(learned_settings(first_config(self._sweep))["evaluation.objective"])
        for experiment in dict.fromkeys(copy.experiment for copy in jobs.values()):
            with suppress(MlflowException):  # a shared server may not let this user tag the experiment
                links.views[experiment] = save_view(
                    self._client, experiment, self._record.id, records, objective, params
                )
        return links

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
        self._copies[folder] = _Copy(experiment, run.info.run_id, tags=tags)
        return self._copies[folder]

    @functools.cached_property
    def _shared_words(self) -> list[str]:
        """These go last in a run's name, as the UI shows only its start."""
        return shared_words(self._sweep.records().values())

    def _update_run(self, run: RunFolder, record: RunRecord) -> None:
        config = run.config()
        experiment = self._experiment(config["name"])
        tags = {"kind": "job", "algorithm": record.algorithm, "environment": record.environment}
        tags |= {"configuration": _configuration(record, config), **({"stage": record.stage} if record.stage else {})}
        name = " ".join(sorted(record.name.split(" "), key=self._shared_words.__contains__))
        copy = self._copies.get(run.path.name) or self._create(experiment, run.path.name, name, record.started, tags)
        if not copy.deleted and (copy.ended is None or copy.ended != _milliseconds(record.ended)):
            reader = self._readers.setdefault(run, MetricsReader(run))
            rows, params = reader.new_rows(), _params(config)
            rewound = reader.from_the_start and bool(copy.params) and self._has_other_rows(copy, rows)
            if rewound or (copy.params and copy.params != params):
                if self._address.is_http:
                    copy = self._replace(copy, run, self._create(experiment, run.path.name, name, record.started, tags))
                    rows = run.metrics()
                else:
                    self._client.set_tag(copy.run_id, "step", "-1" if rewound else copy.tags.get("step", "-1"))
                    forget(self._address, copy.run_id, metrics=rewound)
                    copy.params, copy.tags = {}, copy.tags | ({"step": "-1"} if rewound else {})
            if copy.ended:
                self._client.update_run(copy.run_id, "RUNNING")
                copy.ended = None
            self._copy_metrics(rows, record, copy, params, tags)
            self._copy_files(run, record, copy)
            if record.over:
                copy.ended = _milliseconds(record.ended)
                self._client.set_terminated(copy.run_id, _STATUS[record.status], copy.ended)
        if record.over:
            self._done[run] = record.ended if record.pause_at else None

    def _has_other_rows(self, copy: _Copy, rows: Sequence[dict[str, Any]]) -> bool:
        """Than the folder, as it does once a run has gone back to a checkpoint. Every row has the time."""
        logged = self._client.get_metric_history(copy.run_id, "time/elapsed")
        return bool(
            {(m.step, m.timestamp) for m in logged} - {(r["step"], _milliseconds(r["timestamp"])) for r in rows}
        )

    def _replace(self, old: _Copy, run: RunFolder, new: _Copy) -> _Copy:
        """A server cannot take a metric or a param back, so a new run takes over, with what was added to the old."""
        client, data = self._client, self._client.get_run(old.run_id).data
        tests = [
            m
            for key in data.metrics
            if key.startswith(TEST_METRICS)
            for m in client.get_metric_history(old.run_id, key)
        ]
        client.log_batch(
            new.run_id, tests, tags=[RunTag(key, text) for key, text in data.tags.items() if key != "step"]
        )
        new.tags = {key: text for key, text in data.tags.items() if key != "step"}
        if run.evaluations_path.exists():
            client.log_artifacts(new.run_id, str(run.evaluations_path), "evaluations")
        client.set_tag(old.run_id, _REPLACED, new.run_id)
        client.delete_run(old.run_id)
        return new

    def _copy_metrics(
        self, rows: list[dict[str, Any]], record: RunRecord, copy: _Copy, wanted: dict[str, str], labels: dict[str, str]
    ) -> None:
        step, params = int(copy.tags.get("step", -1)), [] if copy.params else [Param(*each) for each in wanted.items()]
        rows = [row for row in rows if row["step"] > step]
        metrics = [
            Metric(key_for(key), value, _milliseconds(row["timestamp"]), row["step"])
            for row in rows
            for key, value in row.items()
            if key not in ("step", "timestamp")
        ]
        if metrics or params:
            self._client.log_batch(copy.run_id, metrics, params)
            copy.params = wanted
        tags = {"step": str(rows[-1]["step"] if rows else step), **labels, **record.tags}
        tags |= {"error": record.error[:8000]} if record.error else {}
        if changed := [RunTag(key, text) for key, text in tags.items() if copy.tags.get(key) != text]:
            self._client.log_batch(copy.run_id, tags=changed)  # after what `step` vouches for
        if "error" in copy.tags and not record.error:
            self._client.delete_tag(copy.run_id, "error")
        copy.tags = tags

    def _copy_files(self, run: RunFolder, record: RunRecord, copy: _Copy) -> None:
        self._plots.redraw(run)  # it may have ended since the last look, and this is then its last copy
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
            # Unless it is still being trained. No other sweep waits for one that cannot be read or copied.
            with suppress(OSError, UsageError, MlflowException), sweep.in_use(alone=True, wait=False):
                sweep.end_unfinished_runs()
                Mirror(client, address, sweep).finish()


@contextmanager
def _report_for_mlflow(report: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(report, scratch, dirs_exist_ok=True))
        if (page := copy / "index.html").exists():
            page.write_text(for_mlflow(page.read_text("utf-8")), "utf-8")
        yield copy


def _configuration(record: RunRecord, config: dict[str, Any]) -> str:
    """The same only for runs that differ in nothing but their seed, whichever sweeps they are from."""
    checksum = zlib.crc32(repr(sorted(learned_settings(config).items())).encode())
    return f"{f'{record.environment} {record.configuration}'[:7000]} #{checksum >> 8:06x}"


def _params(config: dict[str, Any]) -> dict[str, str]:
    """A key with a dot in it is quoted, as it would pass for a nested one."""
    return {
        key_for(".".join(repr(key) if "." in key else key for key in keys)): str(value)[:6000]
        for keys, value in flattened(config)
    }


def _milliseconds(seconds: float | None) -> Any:
    return None if seconds is None else int(seconds * 1000)
