"""Writing a group's progress into the folders of its runs."""

import math
import time
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from rlsweep.algorithms.interface import Outcome, Trainer
from rlsweep.errors import describe
from rlsweep.state import without_replay
from rlsweep.store import checkpoints
from rlsweep.store.run import EVAL_CAPPED, EVAL_RETURN, TRAIN_RETURN, RunFolder
from rlsweep.training.evaluation import Scores


class Recorder:
    """A run that fails keeps its row in the batch, so that the others go on undisturbed, but is no longer recorded."""

    def __init__(self, folders: Sequence[RunFolder], trainer: Trainer, saved: Sequence[dict[str, Any]]) -> None:
        """`saved` has the resume checkpoints that the trainer was restored from, or nothing."""
        self.live = dict(enumerate(folders))
        self.mean_return: float | None = None
        self._trainer = trainer
        self._configs = [folder.config() for folder in folders]
        self._episodes: list[np.ndarray] = []
        self._best = [checkpoint["best"] for checkpoint in saved] or [-math.inf] * len(folders)
        self._logged_step: int = saved[0]["step"] if saved else 0
        self._logged_elapsed: float = saved[0]["elapsed"] if saved else 0.0
        self._origin = time.perf_counter() - self._logged_elapsed

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._origin

    def fail(self, faults: Mapping[int, BaseException]) -> None:
        for run in faults.keys() & self.live.keys():
            folder = self.live.pop(run)
            folder.log("".join(traceback.format_exception(faults[run])).rstrip())
            folder.end("failed", describe(faults[run]))

    def add(self, outcome: Outcome) -> None:
        if len(outcome.episodes):
            self._episodes.append(outcome.episodes.view(np.int64))  # plain integers are far quicker to join
        if outcome.faults:
            self.fail(outcome.faults)

    def fail_diverged(self, outcome: Outcome) -> None:
        for name, values in {**outcome.metrics, **self._trainer.policy.state}.items():
            finite = np.isfinite(_per_run(values).sum(1))
            error = FloatingPointError(f"training diverged by step {outcome.steps:,}: {name} is not finite")
            self.fail(dict.fromkeys(np.flatnonzero(~finite).tolist(), error))

    def log(self, outcome: Outcome, scores: Scores | None = None) -> None:
        """Write the episodes since the last call, and one row of metrics."""
        step, elapsed = outcome.steps, self.elapsed
        speed = (step - self._logged_step) / (elapsed - self._logged_elapsed)
        self._logged_step, self._logged_elapsed = step, elapsed
        episodes = np.concatenate([np.empty(0, np.int64), *self._episodes]).view(outcome.episodes.dtype)
        self._episodes.clear()
        metrics = {**outcome.metrics, **outcome.diagnose()}
        columns = {f"train/{name}": _per_run(values).mean(1) for name, values in metrics.items()}
        if scores:
            columns |= {EVAL_RETURN: scores.score.mean(1), "eval/episode_length": scores.length.mean(1)}
            columns |= {EVAL_CAPPED: scores.capped.sum(1)}
        returns = []
        for run, folder in self.live.items():
            row = {name: float(column[run]) for name, column in columns.items() if not math.isnan(column[run])}
            if own := episodes[episodes["run"] == run][["step", "score", "length", "truncated"]].tolist():
                folder.add_episodes(own)
                row[TRAIN_RETURN] = math.fsum(episode[1] for episode in own) / len(own)
                row["train/episode_length"] = sum(episode[2] for episode in own) / len(own)
                returns.append(row[TRAIN_RETURN])
            folder.add_metrics(
                step, row | {"time/steps_per_second": round(speed, 1), "time/elapsed": round(elapsed, 3)}
            )
            if scores:
                folder.log(f"step {step}: evaluation return {row[EVAL_RETURN]:.6g}, {speed:.0f} steps/s")
        self.mean_return = sum(returns) / len(returns) if returns else self.mean_return

    def save_agents(self, scores: Scores | None = None) -> None:
        """As of the last `log`: the latest agent, which is also the best if these scores say so."""
        state = self._trainer.policy.state
        for run, folder in self.live.items():
            score = float(scores.score[run].mean()) if scores else None
            facts = {"step": self._logged_step, "config": self._configs[run], "eval_return": score}
            checkpoints.save(folder.checkpoint_path("latest"), state, run, **facts)
            if score is not None and score >= self._best[run]:
                self._best[run] = score
                checkpoints.save(folder.checkpoint_path("best"), state, run, **facts)

    def save_for_resume(self, finished: bool) -> None:
        """As of the last `log`."""
        state = without_replay(self._trainer.state) if finished else self._trainer.state
        for run, folder in self.live.items():
            facts = {"step": self._logged_step, "elapsed": self.elapsed, "best": self._best[run]}
            checkpoints.save(folder.checkpoint_path("resume"), state, run, bookmark=folder.bookmark(), **facts)


def _per_run(values: Any) -> np.ndarray:
    return torch.as_tensor(values).detach().cpu().numpy().reshape(len(values), -1)
