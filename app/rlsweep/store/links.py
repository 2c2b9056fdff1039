"""Where MLflow shows a sweep, as noted in its folder, so that a report can link there without it."""

import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import psutil

from rlsweep.store.files import Damaged, read_json, reading, write_json

_USUAL_UI = "http://127.0.0.1:5000"
_WORKFLOW = "workflowType=machine_learning"  # or MLflow opens on its GenAI pages, which show no runs


@dataclass
class Links:
    server: str | None = None
    """Without credentials. None for a store that `rlsweep ui` serves."""
    runs: dict[str, tuple[str, str]] = field(default_factory=dict)
    """By folder: the ids of its experiment and its run."""
    views: dict[str, str] = field(default_factory=dict)
    """By experiment: the key of the sweep's own view."""

    @classmethod
    def of(cls, sweep: Path) -> Links:
        with suppress(Damaged), reading(sweep / "mlflow.json"):
            links = cls(**read_json(sweep / "mlflow.json"))
            links.server = links.server or serving(sweep.parent)
            return links
        return cls()

    def write(self, sweep: Path) -> None:
        write_json(sweep / "mlflow.json", asdict(self))

    def to_run(self, folder: str, artifact: str = "") -> str | None:
        if folder not in self.runs:
            return None
        page = "experiments/{}/runs/{}".format(*self.runs[folder]) + f"/artifacts/{artifact}" * bool(artifact)
        return f"{self.server or _USUAL_UI}/#/{page}?{_WORKFLOW}"

    def to_views(self) -> list[str]:
        base = self.server or _USUAL_UI
        return [f"{base}{runs_page(experiment)}&viewStateShareKey={key}" for experiment, key in self.views.items()]


def runs_page(experiment: str) -> str:
    return f"/#/experiments/{experiment}/runs?{_WORKFLOW}"


def note_serving(runs_dir: Path, url: str) -> None:
    write_json(runs_dir / ".ui.json", {"url": url, "process": os.getpid()})


def serving(runs_dir: Path) -> str | None:
    """The address of the `rlsweep ui` that is serving this folder, if one is."""
    with suppress(Damaged):
        noted = read_json(runs_dir / ".ui.json")
        return noted["url"] if psutil.pid_exists(noted["process"]) else None
    return None
