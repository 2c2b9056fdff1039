"""The one training loop."""

from collections.abc import Sequence

from rlsweep.algorithms.interface import Trainer
from rlsweep.envs import Envs
from rlsweep.processes import Channel
from rlsweep.training.evaluation import evaluate
from rlsweep.training.intervals import Every
from rlsweep.training.job import Job, Progress
from rlsweep.training.recorder import Recorder

_PROGRESS_SECONDS = 0.25
_FEWEST_LOG_POINTS, _LONGEST_LOG_INTERVAL = 50, 20_000


def train(
    trainer: Trainer, jobs: Sequence[Job], first_step: int, evaluation_envs: Envs, recorder: Recorder, channel: Channel
) -> None:
    """Until the steps are done, every run has failed, or the channel says to stop."""
    job, seeds = jobs[0], [job.seed for job in jobs]
    logs = Every(job.log_every or min(job.total_steps / _FEWEST_LOG_POINTS, _LONGEST_LOG_INTERVAL), first_step)
    evaluations = Every(job.total_steps / job.evaluation.times, first_step)
    saves, reports = Every(job.checkpoint_seconds, recorder.elapsed), Every(_PROGRESS_SECONDS)

    finished = recorder.already_finished
    while recorder.live and not finished:
        outcome = trainer.step()
        recorder.add(outcome)
        step, stopping = outcome.steps, channel.stopping
        finished = step >= job.total_steps
        if reports.due(recorder.elapsed) or finished:
            channel.send(Progress(step, recorder.mean_return))
        evaluating = evaluations.due(step) or finished
        logging = logs.due(step) or evaluating or stopping
        saving = saves.due(recorder.elapsed) or finished or stopping
        if not (logging or saving):
            continue

        recorder.fail_diverged(outcome)
        if saving or evaluating:
            recorder.save_latest(step)  # first, so that no mishap in the evaluation can lose it
        scores = None
        if evaluating and recorder.live:
            scores = evaluate(trainer.policy, evaluation_envs, job.evaluation, seeds, step, lambda: channel.stopping)
            recorder.fail(evaluation_envs.faults)
            if scores:
                recorder.save_best(step, scores)
            else:
                finished, stopping = False, True
        if logging:
            recorder.log(outcome, scores)
        if saving or stopping:
            recorder.save_for_resume(step, finished)
        if stopping:
            break

    for folder in recorder.live.values():
        folder.end("finished" if finished else "interrupted")
