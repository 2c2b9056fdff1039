"""The folder of one run."""

import dataclasses
import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml

from rlsweep.store.files import read_json, write_json

Status = Literal["pending", "running", "finished", "failed", "interrupted"]

TRAIN_RETURN, EVAL_RETURN, EVAL_CAPPED = "train/episode_return", "eval/return", "eval/capped_episodes"
_EPISODES_HEADER = "step,return,length,truncated\n"


@dataclass(frozen=True)
class RunRecord:
    environment: str
    algorithm: str
    seed: int
    swept: dict[str, str]
    """The other overrides in which the sweep's jobs differ."""
    status: Status = "pending"
    error: str | None = None
    started: float | None = None
    ended: float | None = None
    hardware: dict[str, str] = field(default_factory=dict)

    @property
    def configuration(self) -> str:
        """What sets this run apart from others on its environment, the seed aside."""
        return " ".join([self.algorithm, *(f"{key.removeprefix('algorithm.')}={v}" for key, v in self.swept.items())])

    @property
    def name(self) -> str:
        return f"{self.environment} {self.configuration} seed={self.seed}"

    @property
    def over(self) -> bool:
        return self.status not in ("pending", "running")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def metrics_path(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def episodes_path(self) -> Path:
        return self.path / "episodes.csv"

    @property
    def config_path(self) -> Path:
        return self.path / "config.yaml"

    @property
    def log_path(self) -> Path:
        return self.path / "train.log"

    @property
    def plot_path(self) -> Path:
        return self.path / "episodes.png"

    def checkpoint_path(self, name: Literal["latest", "best", "resume"]) -> Path:
        return self.path / "checkpoints" / f"{name}.pt"

    def create(self, record: RunRecord, config: dict[str, Any]) -> None:
        self.path.mkdir()
        self.config_path.write_text(yaml.dump(config, Dumper=yaml.CSafeDumper, sort_keys=False), "utf-8")
        self.metrics_path.touch()
        self.episodes_path.write_text(_EPISODES_HEADER)
        write_json(self.path / "run.json", dataclasses.asdict(record))

    def config(self) -> dict[str, Any]:
        return yaml.load(self.config_path.read_bytes(), yaml.CSafeLoader)

    def record(self) -> RunRecord:
        return RunRecord(**read_json(self.path / "run.json"))

    def update(self, **changes: Any) -> None:
        write_json(self.path / "run.json", dataclasses.asdict(self.record()) | changes)

    def end(self, status: Status, error: str | None = None) -> None:
        self.update(status=status, error=error, ended=time.time())
        self.log(f"{status}: {error}" if error else status)

    def log(self, text: str) -> None:
        with self.log_path.open("a", encoding="utf-8") as file:
            file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {text}\n")

    def add_metrics(self, step: int, metrics: dict[str, float]) -> None:
        with self.metrics_path.open("a") as file:
            file.write(json.dumps({"step": step, "timestamp": round(time.time(), 3), **metrics}) + "\n")

    def metrics(self) -> list[dict[str, Any]]:
        """A row for each logged step. A last line that is still being written is left out."""
        return [json.loads(line) for line in self.metrics_path.read_text().split("\n")[:-1]]

    def add_episodes(self, episodes: Iterable[tuple[int, float, int, int]]) -> None:
        with self.episodes_path.open("a") as file:
            file.writelines(
                f"{step},{score:.10g},{length},{truncated}\n" for step, score, length, truncated in episodes
            )

    def episodes(self) -> list[tuple[int, float]]:
        """The step and the return of each."""
        rows = (line.split(",") for line in self.episodes_path.read_text().split("\n")[1:-1])
        return [(int(row[0]), float(row[1])) for row in rows]

    def bookmark(self) -> list[int]:
        """How far the metrics and episodes reach, for `rewind`."""
        return [path.stat().st_size for path in (self.metrics_path, self.episodes_path)]

    def rewind(self, bookmark: list[int] | None) -> None:
        """Drop what was recorded since the bookmark, or the start, as those steps are about to be taken again."""
        sizes = bookmark or [0, len(_EPISODES_HEADER)]
        for path, size in zip((self.metrics_path, self.episodes_path), sizes, strict=True):
            with path.open("r+b") as file:
                file.truncate(size)
