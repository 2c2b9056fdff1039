"""The sizes of a study: those that its settings say, or those that fit its minutes."""

import math
import time
from collections.abc import Callable, Sequence

from rlsweep.algorithms.protocols import HasRollouts, WarmsUp, offers
from rlsweep.digits import round_count
from rlsweep.errors import UsageError
from rlsweep.store.run import RunFolder
from rlsweep.sweep.tuning.halving import rungs_for, share_kept
from rlsweep.sweep.tuning.pace import Pace
from rlsweep.sweep.tuning.settings import StudySettings
from rlsweep.sweep.tuning.trials import Trials

_TRIALS, _SEEDS = 64, 3
_MOST_TRIALS, _FEWEST_TRIALS = 1000, 3
_TRIALS_EPISODES = 5
_SECONDS_TO_END, _SECONDS_A_REPORTED_RUN = 9, 0.05  # for the start of the command, the report and MLflow
_MARGIN = 1.2  # on an estimate; a batch that has begun has half of it
_SHARE_FOR_FINALISTS = 0.25  # beyond this, the search comes before a second finalist


class Budget:
    """Without a limit on the time."""

    def __init__(self, trials: Trials, settings: StudySettings) -> None:
        self._trials, self._settings, self._job = trials, settings, trials.example.job
        self.total_steps, self.deadline = min(job.total_steps for job in trials.jobs), math.inf
        self.seeds = len(trials.space.seeds) or settings.seeds or _SEEDS
        self.most_trials = settings.trials or _TRIALS

    @property
    def rungs(self) -> list[int]:
        ends_by_itself = self._job.stop.score is not None or self._job.stop.minutes
        return rungs_for(self._trials.jobs, self.total_steps, 1 if ends_by_itself else self._settings.rungs)

    def overrides(self, searching: bool) -> list[str]:
        """For the runs of the search, or for those on new seeds."""
        return self._unless_set({"total_steps": self.total_steps} | ({"evaluation.times": 1} if searching else {}))

    def _unless_set(self, values: dict[str, int]) -> list[str]:
        return [f"{key}={value}" for key, value in values.items() if not self._trials.is_set_by_user(key)]

    @property
    def end_of_search(self) -> float:
        return math.inf

    def new_trials(self, wanted: int, runs_so_far: int) -> int:
        return wanted

    def promoted(self, wanted: int, rung: int, runs_so_far: int) -> int:
        """How many trials may train on to that rung."""
        return wanted

    def finalists(self, runs_so_far: int) -> int:
        return self._settings.finalists

    def last_call(self, trials: int, runs_so_far: int) -> list[str]:
        """Overrides that end the runs on new seeds in time to be scored, however the machine slows down."""
        return []

    def note(self, runs: Sequence[RunFolder], rung: int) -> None:
        """These have just trained to that rung."""


class TimedBudget(Budget):
    """Time for the winner and the defaults on new seeds, and for the report, is set aside first."""

    def __init__(self, trials: Trials, settings: StudySettings, started: float) -> None:
        super().__init__(trials, settings)
        assert settings.minutes
        if self._job.stop.minutes or self._job.hardware.executor:
            other = "stop.minutes" if self._job.stop.minutes else "hardware=slurm"
            raise UsageError(f"hydra.sweeper.minutes cannot be kept with {other}. Leave one out.")
        self.deadline, self.most_trials = (
            started + 60 * settings.minutes - _SECONDS_TO_END,
            settings.trials or _MOST_TRIALS,
        )
        evaluation = self._job.evaluation
        times = self._times = evaluation.times if trials.is_set_by_user("evaluation.times") else 1
        few = evaluation.episodes if trials.is_set_by_user("evaluation.episodes") else _TRIALS_EPISODES
        self._episodes, self._final_episodes = min(few, evaluation.episodes), times * evaluation.episodes
        if self._left(0) <= 0:
            raise UsageError(f"hydra.sweeper.minutes={settings.minutes:g} leaves no time to train.")
        self._pace = Pace(trials, 2 * settings.final_seeds, self._episodes, self.deadline)
        if not (trials.space.seeds or settings.seeds or self._fits(_TRIALS, 0)):
            self.seeds = 1
        if not trials.is_set_by_user("total_steps"):
            self._shorten_runs()
        if not self._fits(min(_FEWEST_TRIALS, self.most_trials), 0):
            needed = settings.minutes + (self._needed(_FEWEST_TRIALS, 0) - self._left(0)) / 60
            raise UsageError(
                f"hydra.sweeper.minutes={settings.minutes:g} is too short: with total_steps={self.total_steps:,}, "
                f"the smallest study takes about {math.ceil(needed)} here. Or lower hydra.sweeper.final_seeds."
            )

    def _shorten_runs(self) -> None:
        """Until a whole batch fits, but not so far that a run would hardly have begun to learn."""
        batch, shortest = min(self._settings.batch, self.most_trials), 2 * self._fewest_steps
        while not self._fits(batch, 0) and (shorter := round_count(0.93 * self.total_steps)) > shortest:
            self.total_steps = shorter

    @property
    def _fewest_steps(self) -> int:
        settings = self._job.algorithm
        warm_up = settings.warm_up_steps if offers(settings, WarmsUp) else 0
        return max(500, warm_up, settings.num_envs * settings.rollout_steps if offers(settings, HasRollouts) else 0)

    def overrides(self, searching: bool) -> list[str]:
        values = {"total_steps": self.total_steps, "evaluation.times": 1}
        return self._unless_set(values | ({"evaluation.episodes": self._episodes} if searching else {}))

    def _left(self, runs_so_far: int) -> float:
        return self.deadline - time.monotonic() - _SECONDS_A_REPORTED_RUN * runs_so_far

    def _retest(self, finalists: int) -> float:
        trials = finalists + len(self._trials.first_points)
        return self._pace.seconds(trials, self._settings.final_seeds, self.total_steps, self._final_episodes)

    @property
    def end_of_search(self) -> float:
        return self.deadline - self._retest(1)

    def _steps_to(self, rung: int) -> int:
        return self.rungs[rung] - [0, *self.rungs][rung]

    def _needed(self, trials: int, first_rung: int) -> float:
        """To take so many trials from that rung to the last, and then to end the study."""
        seconds, every_finalist = _SECONDS_A_REPORTED_RUN * trials * self.seeds, self._retest(self._settings.finalists)
        for rung in range(first_rung, len(self.rungs)):
            steps = self._steps_to(rung)
            seconds += self._pace.seconds(
                trials, self.seeds, steps, math.ceil(self._times * steps / self.total_steps) * self._episodes
            )
            trials = share_kept(trials)
        is_cheap = every_finalist <= _SHARE_FOR_FINALISTS * 60 * (self._settings.minutes or 0)
        margin = (1 + _MARGIN) / 2 if first_rung else _MARGIN
        return margin * (seconds + (every_finalist if is_cheap and not first_rung else self._retest(1)))

    def _fits(self, trials: int, runs_so_far: int, first_rung: int = 0) -> bool:
        return self._needed(trials, first_rung) <= self._left(runs_so_far)

    def new_trials(self, wanted: int, runs_so_far: int) -> int:
        count = _most(wanted, lambda count: self._fits(count, runs_so_far))
        fewest = min(wanted, _FEWEST_TRIALS)
        return count if count >= fewest else 0 if runs_so_far else fewest

    def promoted(self, wanted: int, rung: int, runs_so_far: int) -> int:
        return _most(wanted, lambda count: self._fits(count, runs_so_far, rung))

    def finalists(self, runs_so_far: int) -> int:
        left = self._left(runs_so_far)
        return max(1, _most(self._settings.finalists, lambda count: _MARGIN * self._retest(count) <= left))

    def last_call(self, trials: int, runs_so_far: int) -> list[str]:
        scoring = self._pace.seconds(trials, self._settings.final_seeds, 0, self._final_episodes // self._times)
        return [f"stop.minutes={max(self._left(runs_so_far) - _MARGIN**2 * scoring, 1) / 60:.3g}"]

    def note(self, runs: Sequence[RunFolder], rung: int) -> None:
        self._pace.note(runs, self._steps_to(rung))


def _most(limit: int, fits: Callable[[int], bool]) -> int:
    return next(filter(fits, range(limit, 0, -1)), 0)
