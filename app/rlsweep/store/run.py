"""The folder of one run."""

import dataclasses
import functools
import json
import pickle
import re
import shutil
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml

from rlsweep import credentials
from rlsweep.store.files import Damaged, is_whole_archive, read_json, reading, replacing, write_json

Status = Literal["pending", "running", "finished", "failed", "interrupted"]

TRAIN_RETURN, EVAL_RETURN, EVAL_CAPPED = "train/episode_return", "eval/return", "eval/capped_episodes"
EVALUATION_SECONDS = "time/evaluation_seconds"
REFERENCE = "reference/"
"""Starts the name of a metric that is a baseline's, on the evaluation's episodes."""
WHAT_IS_LEARNED = ("total_steps", "algorithm", "environment", "network", "evaluation", "init_from", "stop")
"""The parts of a config that bear on a run's score, the seed aside."""
_EPISODES_HEADER = "step,return,length,truncated\n"


def reference_key(baseline: str, metric: str = "return") -> str:
    return f"{REFERENCE}{baseline}" + ("" if metric == "return" else f"/{metric}")


@dataclass(frozen=True)
class RunRecord:
    environment: str
    algorithm: str
    seed: int
    swept: dict[str, str]
    """The other overrides in which the sweep's jobs differ."""
    stage: Literal["search", "retest"] | None = None
    """In a tuning study."""
    status: Status = "pending"
    error: str | None = None
    started: float | None = None
    ended: float | None = None
    diverged: bool = False
    tags: dict[str, str] = field(default_factory=dict)
    """For MLflow: the hardware, and how the run was continued."""

    compared_at: Sequence[int] = ()
    """The steps at which shorter runs on its environment end, so that it is evaluated there too."""
    initial: str | None = None
    """The file in its sweep's `initial_path` that `init_from` led to."""
    follows_seed: bool = False
    """Whether another of its settings was derived from the seed."""
    batch: int = 0
    """Of a study's trials, counting from 1."""
    pause_at: int | None = None
    """The steps at which a trial ends, unless it is told to train on. Its schedules go by `total_steps`."""
    untuned: bool = False
    """Whether it is the trial that has the defaults."""
    abandoned: bool = False
    """Whether its study has gone on without it, for lack of time."""

    @property
    def configuration(self) -> str:
        """What sets this run apart from others on its environment, the seed aside."""
        if self.untuned:
            return f"{self.algorithm} defaults"
        return " ".join([self.algorithm, *(f"{key.removeprefix('algorithm.')}={v}" for key, v in self.swept.items())])

    @property
    def name(self) -> str:
        return f"{self.environment} {self.configuration} seed={self.seed}"

    @property
    def over(self) -> bool:
        return self.status not in ("pending", "running")

    @property
    def can_continue(self) -> bool:
        """A run that diverged would only do so again."""
        return self.status != "finished" and not (self.diverged or self.abandoned)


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

    @property
    def evaluations_path(self) -> Path:
        return self.path / "evaluations"

    def checkpoint_path(self, name: Literal["latest", "best"]) -> Path:
        return self.path / "checkpoints" / f"{name}.pt"

    def resume_path(self, step: int) -> Path:
        return self.path / "checkpoints" / f"resume-{step}.pt"

    def resume_steps(self) -> list[int]:
        """Those that the run can continue from, the latest first. A damaged file is passed over."""
        paths = filter(is_whole_archive, self.path.glob("checkpoints/resume-*.pt"))
        return sorted((int(path.stem.removeprefix("resume-")) for path in paths), reverse=True)

    @property
    def resume_step(self) -> int:
        return max(self.resume_steps(), default=0)

    def create(self, record: RunRecord, config: dict[str, Any]) -> None:
        self.path.mkdir(exist_ok=True)
        self.write_config(config)
        self.metrics_path.touch()
        self.episodes_path.write_text(_EPISODES_HEADER)
        write_json(self.path / "run.json", dataclasses.asdict(record))

    def write_config(self, config: dict[str, Any]) -> None:
        with replacing(self.config_path) as draft:
            draft.write_text(yaml.dump(config, Dumper=yaml.CSafeDumper, sort_keys=False), "utf-8")

    def config(self) -> dict[str, Any]:
        with reading(self.config_path):
            config = _parse_config(self.config_path.read_bytes())
            has_its_end = isinstance(config, dict) and (
                "seed" not in config or "episodes" in (config.get("episode_plot") or {})
            )
            if not has_its_end:
                raise ValueError("it is cut short")
            return config

    def record(self) -> RunRecord:
        with reading(self.path / "run.json"):
            return RunRecord(**read_json(self.path / "run.json"))

    def damage(self) -> str | None:
        """What is wrong with its files, if anything is."""
        try:
            self.read()
        except Damaged as error:
            return str(error)
        return None

    def read(self) -> tuple[RunRecord, dict[str, Any], list[dict[str, Any]]]:
        record, config, metrics = (
            self.record(),
            self.config(),
            self.metrics(),
        )  # once the status is final, so is the rest
        if record.status == "finished" and not (metrics and EVAL_RETURN in metrics[-1]):
            raise Damaged(f"{self.metrics_path} is damaged: it lacks the final evaluation.")
        return record, config, metrics

    @property
    def has_replay(self) -> bool:
        return any(self.path.glob("checkpoints/replay-*.pt"))

    def drop_replay(self) -> None:
        for path in self.path.glob("checkpoints/replay-*.pt"):
            path.unlink()

    def update(self, **changes: Any) -> None:
        write_json(self.path / "run.json", dataclasses.asdict(self.record()) | changes)

    def tag(self, **tags: str) -> None:
        self.update(tags=self.record().tags | tags)

    def reopen(self, config: dict[str, Any]) -> None:
        self.write_config(config)
        self.update(status="pending", error=None, ended=None, diverged=False, abandoned=False)

    def without_credentials(self, text: str) -> str:
        """An error's message may quote a setting."""
        return credentials.scrub(text, credentials.variables_in(self.config_path.read_text("utf-8", "replace")))

    def end(self, status: Status, error: str | None = None, diverged: bool = False) -> None:
        self.update(
            status=status, error=error and self.without_credentials(error), ended=time.time(), diverged=diverged
        )
        self.log(f"{status}: {error}" if error else status)

    def log(self, text: str) -> None:
        with self.log_path.open("a", encoding="utf-8") as file:
            file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {self.without_credentials(text)}\n")

    def add_metrics(self, step: int, metrics: dict[str, float]) -> None:
        with self.metrics_path.open("a") as file:
            file.write(json.dumps({"step": step, "timestamp": round(time.time(), 3), **metrics}) + "\n")

    def metrics(self) -> list[dict[str, Any]]:
        """A row for each logged step. A last line that is still being written is left out."""
        return MetricsReader(self).new_rows()

    def add_episodes(self, episodes: Iterable[tuple[int, float, int, int]]) -> None:
        with self.episodes_path.open("a") as file:
            file.writelines(
                f"{step},{score:.10g},{length},{truncated}\n" for step, score, length, truncated in episodes
            )

    def episodes(self) -> list[tuple[int, float]]:
        """The step and the return of each."""
        with reading(self.episodes_path):
            rows = (line.split(",") for line in self.episodes_path.read_text().split("\n")[1:-1])
            return [(int(row[0]), float(row[1])) for row in rows]

    def bookmark(self) -> list[int]:
        """How far the metrics and episodes reach, for `rewind`."""
        return [path.stat().st_size for path in (self.metrics_path, self.episodes_path)]

    def rewind(self, bookmark: list[int] | None) -> None:
        """Back to the bookmark, or the start, as the steps since are about to be taken again."""
        sizes = bookmark or [0, len(_EPISODES_HEADER)]
        if self.metrics_path.stat().st_size > sizes[0] or (not bookmark and self.checkpoint_path("latest").exists()):
            self._set_aside()
        for path, size in zip((self.metrics_path, self.episodes_path), sizes, strict=True):
            with path.open("r+b") as file:
                if file.seek(0, 2) < size:  # a power cut can keep the checkpoint and lose the rows before it
                    size = path.read_bytes().rfind(b"\n") + 1
                file.truncate(size)

    def _set_aside(self) -> None:
        """The second pass may turn out otherwise, so the first is kept."""
        folder = self.path / "superseded" / str(1 + len(list(self.path.glob("superseded/*"))))
        folder.mkdir(parents=True)
        for path in self.metrics_path, self.episodes_path, self.checkpoint_path("latest"), self.checkpoint_path("best"):
            if path.exists():
                shutil.copy2(path, folder)
        self.log(f"what was recorded after the last whole checkpoint is kept in {folder.relative_to(self.path)}")


def _parse_config(text: bytes) -> Any:
    """Parsing is a third of a large report's time, and a configuration's seeds differ only in their first line."""
    if first := re.match(rb"seed: (0|[1-9]\d*)\n(?=\w)", text):
        return {"seed": int(first[1]), **pickle.loads(_parsed_once(text[first.end() :]))}
    return yaml.load(text, yaml.CSafeLoader)


@functools.lru_cache(maxsize=1024)
def _parsed_once(text: bytes) -> bytes:
    return pickle.dumps(yaml.load(text, yaml.CSafeLoader))  # from which a copy is quick to make


def shared_words(records: Iterable[RunRecord]) -> list[str]:
    """Those that all their names have, in order."""
    first, *others = (record.name.split(" ") for record in records)
    return [word for word in first if all(word in name for name in others)]


class MetricsReader:
    """Follows a run's metrics without reading the old ones again."""

    def __init__(self, run: RunFolder) -> None:
        self._path, self._end, self._last_line = run.metrics_path, 0, b""
        self.from_the_start = True
        """Whether the rows last returned were all of them."""

    def new_rows(self) -> list[dict[str, Any]]:
        """Those since the last call, or all if the run has been rewound."""
        with reading(self._path), self._path.open("rb") as file:
            file.seek(self._end - len(self._last_line))
            if file.read(len(self._last_line)) != self._last_line:
                self._end, self._last_line = file.seek(0), b""
            lines, self.from_the_start = file.read().split(b"\n")[:-1], not self._end
            rows = json.loads(b"[" + b",".join(lines) + b"]")
            sum(row["step"] + sum(row.values()) for row in rows)  # fails unless they are rows of numbers
        if lines:
            self._end, self._last_line = self._end + sum(map(len, lines)) + len(lines), lines[-1] + b"\n"
        return rows
