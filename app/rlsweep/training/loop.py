"""The one training loop."""

import time

from rlsweep.algorithms.interface import Trainer
from rlsweep.nn import Backend
from rlsweep.parallel.processes import Channel
from rlsweep.training.evaluation import Evaluator
from rlsweep.training.intervals import Every
from rlsweep.training.job import Job, Progress
from rlsweep.training.recorder import Recorder

_PROGRESS_SECONDS = 0.25
_FEWEST_LOG_POINTS, _LONGEST_LOG_INTERVAL, _MOST_LOG_POINTS = 50, 20_000, 5000
_LONG_STEP_SECONDS = 3  # one of these is saved at once, so that a stop can abandon the next instead of waiting for it


def train(
    trainer: Trainer, job: Job, evaluator: Evaluator, recorder: Recorder, channel: Channel, backend: Backend
) -> None:
    """Until the steps are done, every run has failed, or the channel says to stop."""
    usual_interval = min(
        job.total_steps / _FEWEST_LOG_POINTS, max(_LONGEST_LOG_INTERVAL, job.total_steps / _MOST_LOG_POINTS)
    )
    logs = Every(job.log_every or usual_interval, recorder.step)
    evaluations = Every(job.total_steps / job.evaluation.times, recorder.step)
    next_save, reports = recorder.elapsed + job.checkpoint_seconds, Every(_PROGRESS_SECONDS)

    def evaluate() -> None:
        scores = evaluator.score(trainer.policy, recorder.step, lambda: channel.stopping)
        recorder.fail(evaluator.faults)
        if scores:
            recorder.save_best(scores)
            recorder.write_row(scores)

    all_saved = True
    if recorder.row_is_waiting:  # the last stop came in the middle of an evaluation
        evaluate()
    while recorder.live and recorder.step < job.total_steps and not channel.stopping:
        started, before = time.perf_counter(), recorder.step
        backend.keep_to(channel.spare_cores)
        channel.abandon_on_stop(all_saved)
        outcome = trainer.step()
        channel.abandon_on_stop(False)
        recorder.add(outcome)

        last = outcome.steps >= job.total_steps
        if reports.due(recorder.elapsed) or last:
            channel.send(Progress(outcome.steps, recorder.mean_return))
        compared = any(before < steps <= outcome.steps for steps in recorder.compared_at)
        evaluating = evaluations.due(outcome.steps) or last or compared
        logging = logs.due(outcome.steps) or evaluating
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
    recorder.end(finished=recorder.step >= job.total_steps and not recorder.row_is_waiting)
