"""`rlsweep evaluate`: scoring saved agents on episodes that training never saw."""

import math
import re
import sys
import zlib
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from rlsweep import digits
from rlsweep.agent.saved import Saved, policy_of
from rlsweep.agent.video import film
from rlsweep.code_digests import code_digests
from rlsweep.config.pairing import check_evaluation
from rlsweep.errors import UsageError, describe
from rlsweep.report.statistics import over_seeds
from rlsweep.store.files import write_json
from rlsweep.store.objective import LENGTH, RETURN, label_of
from rlsweep.store.sweep import SweepFolder, changed_code
from rlsweep.training.evaluation import Evaluator, Scores, evaluation_row


def evaluate(saved: Saved, seed: int, video: bool, overrides: Sequence[str] = ()) -> None:
    """The score that made a checkpoint the best plays no part. `saved` has the `overrides` applied."""
    scores, faults, most_steps = score([saved], seed)
    for error in faults.values():
        raise UsageError(f"The evaluation failed. {describe(error)}")
    if saved.run:
        say_if_code_changed(SweepFolder(saved.run.path.parent))
    print_scores(saved, scores, most_steps)
    if problem := keep(saved, scores, 0, seed, overrides, video):
        print(problem, file=sys.stderr)


def print_scores(saved: Saved, scores: Scores, most_steps: int) -> None:
    job, (mean, low, high) = saved.job, map(float, over_seeds(scores.score[0]))
    how = f"{job.evaluation.episodes} new episode{'s' * (job.evaluation.episodes > 1)}, {manner_of(saved)}"
    print(f"{job.environment.name}, {saved.name} checkpoint at step {saved.step:,}; {how}")
    print(
        f"Return: {mean:.6g}" + ("" if math.isnan(low) else f" (95% interval over episodes: {low:.6g} to {high:.6g})")
    )
    if readings := _readings(scores):
        print(f"Means: {readings}")
    if scores.capped.any():
        print(f"{scores.capped.sum()} episodes were cut off at {most_steps:,} steps.")
    for name, theirs in scores.baselines.items():
        readings = _readings(theirs)
        print(
            f"The baseline {name} on the same episodes: {theirs.score.mean():.6g}" + f" ({readings})" * bool(readings)
        )


def _readings(scores: Scores) -> str:
    means = {name: mean for name, mean in scores.means(0).items() if name not in (RETURN, LENGTH)}
    return ", ".join(f"{label_of(name)} {digits.shown(mean)}" for name, mean in means.items())


def score(agents: Sequence[Saved], seed: int) -> tuple[Scores, dict[int, BaseException], int]:
    """All on the same episodes. Also returns why any failed, and where episodes were cut off."""
    if agents[0].run:
        SweepFolder(agents[0].run.path.parent).require_variables()
    check_evaluation(agents[0].job)
    policy = policy_of(agents)
    with closing(Evaluator(agents[0].job, [seed] * len(agents), purpose="test")) as evaluator:
        scores = evaluator.score(policy, 0)
    assert scores
    return scores, evaluator.faults, evaluator.most_steps


def manner_of(saved: Saved) -> str:
    return "sampled" if saved.job.evaluation.sample_actions else "greedy"


def say_if_code_changed(sweep: SweepFolder) -> None:
    for name in sorted(set(changed_code(sweep.record().code, code_digests())) - {"rlsweep"}):
        print(f"The code of {name} has changed since this sweep began.", file=sys.stderr)


def variant_name(overrides: Sequence[str]) -> str:
    """Keeps the results of other settings apart, in file names and in MLflow. It is empty for a run's own."""
    words = (line.lstrip("+").removeprefix("evaluation.").removeprefix("kwargs.") for line in overrides)
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", " ".join(words))[:40].strip("-")
    return f"{readable}-{zlib.crc32(repr(overrides).encode()):08x}" if overrides else ""


def keep(saved: Saved, scores: Scores, run: int, seed: int, overrides: Sequence[str], video: bool) -> str | None:
    """Write row `run` of the scores to the run's folder and to MLflow. Returns what went wrong with MLflow."""
    folder, files, variant = saved.run.evaluations_path if saved.run else Path.cwd(), [], variant_name(overrides)
    stem = f"{saved.name}-step{saved.step}-seed{seed}-{manner_of(saved)}" + f"-{variant}" * bool(variant)
    means, problem, unfilmed = scores.means(run), None, None
    if saved.run:
        folder.mkdir(exist_ok=True)
        files.append(folder / f"{stem}-{saved.job.evaluation.episodes}.json")
        facts = {"step": saved.step, "mean": means[RETURN], "returns": scores.score[run].tolist()}
        write_json(files[-1], facts | {"overrides": list(overrides), "metrics": evaluation_row(scores, run)})
    if video:
        try:
            files.append(film(saved.policy(), saved.job, seed, folder / f"{stem}.mp4"))
            print(f"Video: {files[-1]}")
        except UsageError as error:
            unfilmed = UsageError(f"The scores are kept, but there is no video. {error}")
    if saved.address:
        from rlsweep.tracking.agents import attach

        prefix = "/".join(filter(None, ["test", variant, saved.name]))
        try:
            attach(*saved.in_mlflow(), saved.step, {f"{prefix}_{name}": mean for name, mean in means.items()}, files)
        except UsageError as error:
            problem = str(error)
    if unfilmed:
        raise unfilmed
    return problem
