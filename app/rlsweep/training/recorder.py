"""Writing a group's progress into the folders of its runs."""

import math
import time
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from rlsweep.algorithms.interface import Outcome, Trainer
from rlsweep.envs import EPISODE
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
        self.already_finished = bool(saved) and saved[0]["finished"]
        self._trainer = trainer
        self._configs = [folder.config() for folder in folders]
        self._best = [checkpoint["best"] for checkpoint in saved] or [-math.inf] * len(folders)
        self._unlogged: list[np.ndarray] = []  # episodes, as plain integers because those are far quicker to join
        for run, checkpoint in enumerate(saved):
            self._unlogged.append(checkpoint["unlogged_episodes"].numpy())
            self._unlogged[-1].view(EPISODE)["run"] = run
        first_step, elapsed = (saved[0]["step"], saved[0]["elapsed"]) if saved else (0, 0.0)
        self._logged_step: int = first_step
        self._logged_elapsed: float = elapsed
        self._origin = time.perf_counter() - elapsed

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
            self._unlogged.append(outcome.episodes.view(np.int64))
        if outcome.faults:
            self.fail(outcome.faults)

    def _unlogged_episodes(self) -> np.ndarray:
        return np.concatenate([np.empty(0, np.int64), *self._unlogged]).view(EPISODE)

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
        episodes = self._unlogged_episodes()
        self._unlogged.clear()
        metrics = {**outcome.metrics, **outcome.diagnose()}
        columns = {
            name if "/" in name else f"train/{name}": _per_run(values).mean(1) for name, values in metrics.items()
        }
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

    def save_latest(self, step: int) -> None:
        state = self._trainer.policy.state
        for run, folder in self.live.items():
            checkpoints.save(folder.checkpoint_path("latest"), state, run, step=step, config=self._configs[run])

    def save_best(self, step: int, scores: Scores) -> None:
        """For the runs that these scores are a record for."""
        state = self._trainer.policy.state
        for run, folder in self.live.items():
            if (score := float(scores.score[run].mean())) >= self._best[run]:
                self._best[run] = score
                facts = {"step": step, "config": self._configs[run], "eval_return": score}
                checkpoints.save(folder.checkpoint_path("best"), state, run, **facts)

    def save_for_resume(self, step: int, finished: bool) -> None:
        state = without_replay(self._trainer.state) if finished else self._trainer.state
        episodes = self._unlogged_episodes()
        for run, folder in self.live.items():
            facts = {"step": step, "elapsed": self.elapsed, "best": self._best[run], "bookmark": folder.bookmark()}
            unlogged = torch.tensor(episodes[episodes["run"] == run].view(np.int64))
            checkpoints.save(
                folder.checkpoint_path("resume"), state, run, finished=finished, unlogged_episodes=unlogged, **facts
            )


def _per_run(values: Any) -> np.ndarray:
    return torch.as_tensor(values).detach().cpu().numpy().reshape(len(values), -1)
