"""Writing a group's progress into the folders of its runs."""

import math
import time
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from rlsweep.algorithms.interface import Outcome, Trainer
from rlsweep.envs import EPISODE, mean_readings, whole_episodes
from rlsweep.envs.plain_spaces import as_plain
from rlsweep.errors import UsageError, describe, suggest
from rlsweep.experience.rings import Rings, has_rings
from rlsweep.state import REPLAY, without_replay
from rlsweep.store import checkpoints
from rlsweep.store.objective import RETURN, SUCCESS
from rlsweep.store.restart import Restart
from rlsweep.store.run import EVAL_RETURN, EVALUATION_SECONDS, TRAIN_RETURN, RunFolder
from rlsweep.training.evaluation import Scores, evaluation_row
from rlsweep.training.job import Job

_SMALL_REPLAY_BYTES = 2**28


class Diverged(Exception):
    pass


class Recorder:
    """A run that ends early keeps its row in the batch, so that the others go on undisturbed, but is not recorded."""

    def __init__(self, folders: Sequence[RunFolder], trainer: Trainer, job: Job, step: int) -> None:
        """Puts the trainer and the folders back as they were at `step`, which may be 0."""
        self.live, self.step = dict(enumerate(folders)), step
        self.mean_return: float | None = None
        self._trainer, self._job = trainer, job
        self._configs = [folder.config() for folder in folders]
        self._spaces = as_plain(job.spaces)
        self._restarts = [Restart(folder, run) for run, folder in enumerate(folders)]
        self._best = [-math.inf] * len(folders)
        self._rows: dict[int, dict[str, float]] = {}  # begun, and waiting for an evaluation
        self._unlogged: list[np.ndarray] = []  # episodes, as plain integers because those are far quicker to join
        self._outcome: Outcome | None = None
        self._logged_step, self._logged_elapsed = step, 0.0
        self.compared_at = {steps for folder in folders for steps in folder.record().compared_at}
        self.last_step = folders[0].record().pause_at or job.total_steps
        self._report_success: set[int] = set()
        self.notices: list[str] = []
        saved = [restart.restore(trainer.state, step) if step else None for restart in self._restarts]
        if len(set(trainer.state.get(f"{REPLAY}.steps", [0]))) > 1:  # they would not all be past their warm-up
            raise UsageError("some of its runs have lost more of their replay than others")
        for run, facts in enumerate(saved):
            self._restore(run, facts) if facts else self._start_anew(run)
        self._origin = time.perf_counter() - self._logged_elapsed

    def _notice(self, run: int, text: str) -> None:
        self.live[run].log(text)
        self.notices.append(f"{self.live[run].record().name}: {text}.")

    def _start_anew(self, run: int) -> None:
        if self.live[run].checkpoint_path("latest").exists():
            self._notice(run, "it has no whole checkpoint, so it starts again; what it had is kept in superseded/")
        self.live[run].rewind(None)

    def _restore(self, run: int, saved: dict[str, Any]) -> None:
        if saved.get("lost_its_replay"):
            self._notice(run, "its replay is gone, so it warms up again")
        self.live[run].rewind(saved["bookmark"])
        self._best[run], self._logged_elapsed = saved["best"], saved["elapsed"]
        if "unlogged" in saved:
            self._unlogged.append(saved["unlogged"].numpy())
        else:
            self._unlogged.append(_with_names(saved["unlogged_episodes"].numpy(), self._job.spaces.readings))
        self._unlogged[-1].view(EPISODE)["run"] = run
        if saved["row"]:
            self._rows[run] = saved["row"]

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._origin

    @property
    def row_is_waiting(self) -> bool:
        return bool(self._rows)

    def fail(self, faults: Mapping[int, BaseException]) -> None:
        for run in faults.keys() & self.live.keys():
            folder, error = self.live.pop(run), faults[run]
            folder.log("".join(traceback.format_exception(error)).rstrip())
            folder.end("failed", describe(error), diverged=isinstance(error, Diverged))

    def add(self, outcome: Outcome) -> None:
        self._outcome, self.step = outcome, int(outcome.steps)
        if len(outcome.episodes):
            self._unlogged.append(outcome.episodes.view(np.int64))
        if outcome.faults:
            self.fail(outcome.faults)

    def _unlogged_episodes(self) -> np.ndarray:
        return np.concatenate([np.empty(0, np.int64), *self._unlogged]).view(EPISODE)

    def fail_diverged(self) -> None:
        for name, values in {**(self._outcome.metrics if self._outcome else {}), **self._trainer.policy.state}.items():
            finite = np.isfinite(_per_run(values).sum(1))
            error = Diverged(f"training diverged by step {self.step:,}: {name} is not finite")
            self.fail(dict.fromkeys(np.flatnonzero(~finite).tolist(), error))

    def start_row(self) -> None:
        """Write the episodes since the last row, and work out the metrics of training."""
        assert self._outcome
        elapsed, records = self.elapsed, self._unlogged_episodes()
        speed = (self.step - self._logged_step) / (elapsed - self._logged_elapsed)
        self._logged_step, self._logged_elapsed = self.step, elapsed
        self._unlogged.clear()
        metrics = {**self._outcome.metrics, **self._outcome.diagnose()}
        columns = {name if "/" in name else f"train/{name}": _per_run(x).mean(1) for name, x in metrics.items()}
        for run, folder in self.live.items():
            own = records[records["run"] == run]
            row = {name: float(column[run]) for name, column in columns.items() if math.isfinite(column[run])}
            episodes = whole_episodes(own)[["step", "score", "length", "truncated"]].tolist()
            if len(episodes) < len(own):
                row |= {f"train/{name}": mean for name, mean in mean_readings(own, len(episodes)).items()}
            if f"train/{SUCCESS}" in row:
                self._report_success.add(run)
            elif episodes and run in self._report_success:
                row[f"train/{SUCCESS}"] = 0.0
            if episodes:
                folder.add_episodes(episodes)
                row[TRAIN_RETURN] = math.fsum(episode[1] for episode in episodes) / len(episodes)
                row["train/episode_length"] = sum(episode[2] for episode in episodes) / len(episodes)
            self._rows[run] = row | {"time/steps_per_second": round(speed, 1), "time/elapsed": round(elapsed, 3)}
        if returns := [row[TRAIN_RETURN] for row in self._rows.values() if TRAIN_RETURN in row]:
            self.mean_return = sum(returns) / len(returns)

    def write_row(self, scores: Scores | None = None, seconds: float = 0.0) -> None:
        """With the scores of an evaluation that took so many seconds."""
        for run in self._rows.keys() & self.live.keys():
            row = self._rows[run]
            if scores:
                row |= evaluation_row(scores, run) | {EVALUATION_SECONDS: round(seconds, 3)}
                self.live[run].log(f"step {self.step}: evaluation return {row[EVAL_RETURN]:.6g}")
            self.live[run].add_metrics(self.step, {name: x for name, x in row.items() if math.isfinite(x)})
        self._rows = {}

    def save_latest(self) -> None:
        state = self._trainer.policy.state
        for run, folder in self.live.items():
            checkpoints.save(folder.checkpoint_path("latest"), state, run, **self._facts(run))

    def _facts(self, run: int) -> dict[str, Any]:
        return {"step": self.step, "config": self._configs[run], "spaces": self._spaces}

    def save_best(self, scores: Scores) -> None:
        """For the runs that these scores are a record for."""
        state, objective = self._trainer.policy.state, self._job.objective
        for run in self._rows.keys() & self.live.keys():
            means = scores.means(run)
            if math.isnan(value := objective.value(means)):
                hint = suggest(objective.metric, means)
                self.fail(
                    {run: UsageError(f"No evaluated episode had {objective.metric}, which is the objective. {hint}")}
                )
            elif math.isinf(value):
                self.fail(
                    {run: UsageError(f"The objective, {objective.metric}, was infinite in an evaluated episode.")}
                )
            elif objective.sign * value >= self._best[run]:
                self._best[run] = objective.sign * value
                facts = self._facts(run) | {"eval_return": means[RETURN], "objective": value}
                checkpoints.save(self.live[run].checkpoint_path("best"), state, run, **facts)

    def finish_those_at_the_goal(self, scores: Scores) -> None:
        goal, objective = self._job.stop.score, self._job.objective
        if runs := [run for run in self.live if objective.reaches(goal, evaluation_row(scores, run))]:
            self._save_restarts(runs, finished=True)
            for run in runs:
                self.live.pop(run).end("finished")

    def save_for_resume(self, finished: bool = False) -> None:
        if not finished:  # the last evaluation has seen to it
            self.save_latest()
        self._save_restarts(list(self.live), finished)

    def _save_restarts(self, runs: Sequence[int], finished: bool) -> None:
        state, episodes = self._trainer.state, self._unlogged_episodes()
        for run in runs:
            folder = self.live[run]
            small = not has_rings(state) or Rings(state, run).bytes_in_use <= _SMALL_REPLAY_BYTES
            may_go_on = not finished or self.last_step < self._job.total_steps
            keep = may_go_on or (small if self._job.keep_replay is None else self._job.keep_replay)
            facts = {"elapsed": self.elapsed, "best": self._best[run], "bookmark": folder.bookmark()}
            unlogged = torch.tensor(episodes[episodes["run"] == run].view(np.int64))
            self._restarts[run].save(
                state if keep else without_replay(state),
                self.step,
                finished,
                unlogged=unlogged,
                row=self._rows.get(run),
                **facts,
            )

    def end(self, finished: bool) -> None:
        if self.live and self.step:
            self.save_for_resume(finished)
        for folder in self.live.values() if finished else ():  # whoever stopped the others knows what becomes of them
            folder.end("finished")


def _with_names(stored: np.ndarray, readings: Sequence[str]) -> np.ndarray:
    """Some checkpoints have records of seven numbers, of which the last counts the readings from 1."""
    rows, records = stored.reshape(-1, 7), np.zeros(len(stored) // 7, EPISODE)
    records.view(np.int64).reshape(len(rows), EPISODE.itemsize // 8)[:, :6] = rows[:, :6]
    records["reading"] = np.array(["", *readings])[rows[:, 6]]
    return records.view(np.int64)


def _per_run(values: Any) -> np.ndarray:
    return torch.as_tensor(values).detach().cpu().numpy().reshape(len(values), -1)
