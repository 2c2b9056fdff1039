"""The one training loop."""

import time

from rlsweep.algorithms.interface import Trainer
from rlsweep.nn import Backend
from rlsweep.parallel.processes import Channel
from rlsweep.training.evaluation import Evaluator
from rlsweep.training.intervals import Every, Timetable
from rlsweep.training.job import Job, Progress
from rlsweep.training.recorder import Recorder

_PROGRESS_SECONDS = 0.25
_LONG_STEP_SECONDS = 3  # one of these is saved at once, so that a stop can abandon the next instead of waiting for it


def train(
    trainer: Trainer, job: Job, evaluator: Evaluator, recorder: Recorder, channel: Channel, backend: Backend
) -> None:
    """Until the steps or the time are used up, every run has ended, or the channel says to stop."""
    timetable = Timetable(job, recorder.step, recorder.elapsed)
    next_save, reports = recorder.elapsed + job.checkpoint_seconds, Every(_PROGRESS_SECONDS)

    def evaluate() -> None:
        started = time.perf_counter()
        scores = evaluator.score(trainer.policy, recorder.step, lambda: channel.stopping)
        recorder.fail(evaluator.faults)
        if scores:
            recorder.save_best(scores)
            recorder.write_row(scores, time.perf_counter() - started)
            recorder.finish_those_at_the_goal(scores)

    def is_over() -> bool:
        return recorder.step >= recorder.last_step or timetable.time_is_up(recorder.elapsed)

    all_saved, last = True, is_over() and (recorder.row_is_waiting or recorder.step >= recorder.last_step)
    if recorder.row_is_waiting:  # the last stop came in the middle of an evaluation
        evaluate()
    while recorder.live and not last and not channel.stopping:
        started, before = time.perf_counter(), recorder.step
        backend.keep_to(channel.spare_cores)
        channel.abandon_on_stop(all_saved)
        outcome = trainer.step()
        channel.abandon_on_stop(False)
        recorder.add(outcome)

        last = is_over()
        compared = any(before < steps <= outcome.steps for steps in recorder.compared_at)
        evaluating = timetable.evaluation_is_due(outcome.steps, recorder.elapsed) or last or compared
        if reports.due(recorder.elapsed) or evaluating:
            channel.send(Progress(outcome.steps, recorder.mean_return))
        logging = timetable.log_is_due(outcome.steps) or evaluating
        saving = recorder.elapsed >= next_save or time.perf_counter() - started > _LONG_STEP_SECONDS
        if logging or saving:
            recorder.fail_diverged()
        if logging:
            recorder.start_row()
        if evaluating and recorder.live:
            recorder.save_latest()  # first, so that no mishap in the evaluation can lose it
            evaluate()
        elif logging:
            recorder.write_row()
        if all_saved := saving and not last:
            recorder.save_for_resume()
            next_save = recorder.elapsed + job.checkpoint_seconds  # from its end, or slow saves would stall training

    recorder.fail_diverged()
    recorder.end(finished=last and not recorder.row_is_waiting)
