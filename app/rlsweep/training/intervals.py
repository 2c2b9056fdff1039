"""When periodic work is due."""

import math

from rlsweep.training.job import Job

_FEWEST_LOG_POINTS, _LONGEST_LOG_INTERVAL, _MOST_LOG_POINTS = 50, 20_000, 5000


class Every:
    """Fires when a count crosses a multiple of the interval, however large the strides that it moves in."""

    def __init__(self, interval: float, start: float = 0) -> None:
        self._interval = interval
        self._passed = self._marks(start)

    def _marks(self, count: float) -> float:
        return count // self._interval

    def due(self, count: float) -> bool:
        before, self._passed = self._passed, self._marks(count)
        return self._passed > before


class Growing(Every):
    """The same, until the interval would be less than a `share` of the count. Then it is that share."""

    def __init__(self, interval: float, share: float, start: float) -> None:
        self._share = share
        super().__init__(interval, start)

    def _marks(self, count: float) -> float:
        turn = self._interval / self._share
        return min(count, turn) // self._interval + math.floor(math.log(max(count / turn, 1), 1 + self._share))


class Timetable:
    """A run that may stop early cannot go by `total_steps` alone, which may be far beyond its end."""

    def __init__(self, job: Job, step: int, seconds: float) -> None:
        total, stop = job.total_steps, job.stop
        usual = min(total / _FEWEST_LOG_POINTS, max(_LONGEST_LOG_INTERVAL, total / _MOST_LOG_POINTS))
        self._logs = [Every(job.log_every or usual, step)]
        self._evaluations = [Every(total / job.evaluation.times, step)]
        self._by_clock = stop.minutes and Every(60 * stop.minutes / job.evaluation.times, seconds)
        self._last_second = 60 * (stop.minutes or math.inf)
        if not job.log_every and (stop.minutes or stop.score is not None):
            self._logs.append(Growing(500, 0.03, step))
        if stop.score is not None:
            self._evaluations.append(Every(stop.every, step) if stop.every else Growing(2000, 0.2, step))

    def log_is_due(self, step: int) -> bool:
        return sum(each.due(step) for each in self._logs) > 0

    def evaluation_is_due(self, step: int, seconds: float) -> bool:
        by_clock = bool(self._by_clock and self._by_clock.due(seconds))
        return sum(each.due(step) for each in self._evaluations) > 0 or by_clock

    def time_is_up(self, seconds: float) -> bool:
        return seconds >= self._last_second
