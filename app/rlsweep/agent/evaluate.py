"""`rlsweep evaluate`."""

import math
import sys
from contextlib import closing
from pathlib import Path

from rlsweep.agent.saved import Saved
from rlsweep.agent.video import film
from rlsweep.config.code_digests import code_digests
from rlsweep.errors import UsageError, describe
from rlsweep.nn import Policy
from rlsweep.report.statistics import over_seeds
from rlsweep.store.files import write_json
from rlsweep.store.sweep import SweepFolder, changed_code
from rlsweep.training.evaluation import Evaluator, Scores
from rlsweep.training.job import Job


def evaluate(saved: Saved, seed: int, video: bool) -> None:
    """On episodes that training never saw, so the score that made a checkpoint the best plays no part."""
    job, policy = saved.job, saved.policy()
    scores, manner = _score(policy, job, seed), "sampled" if job.evaluation.sample_actions else "greedy"
    trained_with = SweepFolder(saved.run.path.parent).record().code if saved.run else {}
    for name in sorted(set(changed_code(trained_with, code_digests())) - {"rlsweep"}):
        print(f"The code of {name} has changed since this run's sweep began.", file=sys.stderr)
    mean, low, high = map(float, over_seeds(scores.score[0]))
    how = f"{job.evaluation.episodes} new episodes, {manner}"
    print(f"{job.environment.name}, {saved.name} checkpoint at step {saved.step:,}; {how}")
    print(
        f"Return: {mean:.6g}" + ("" if math.isnan(low) else f" (95% interval over episodes: {low:.6g} to {high:.6g})")
    )
    if scores.capped.any():
        print(f"{scores.capped.sum()} episodes were cut off at {job.evaluation.max_episode_steps:,} steps.")
    for name, theirs in scores.references.items():
        print(f"The {name} on the same episodes: {theirs.mean():.6g}")

    folder, files = saved.run.evaluations_path if saved.run else Path.cwd(), []
    stem = f"{saved.name}-step{saved.step}-seed{seed}-{manner}"
    if saved.run:
        folder.mkdir(exist_ok=True)
        files.append(folder / f"{stem}-{job.evaluation.episodes}.json")
        write_json(files[-1], {"step": saved.step, "mean": mean, "returns": scores.score[0].tolist()})
    if video:
        files.append(film(policy, job, seed, folder / f"{stem}.mp4"))
        print(f"Video: {files[-1]}")
    if saved.address:
        from rlsweep.tracking.agents import attach

        try:
            attach(*saved.in_mlflow(), saved.step, {f"test/{saved.name}_return": mean}, files)
        except UsageError as error:
            print(error, file=sys.stderr)


def _score(policy: Policy, job: Job, seed: int) -> Scores:
    with closing(Evaluator(job, [seed], purpose="test")) as evaluator:
        scores = evaluator.score(policy, 0)
        for error in evaluator.envs.faults.values():
            raise UsageError(f"The environment failed. {describe(error)}")
    assert scores
    return scores
