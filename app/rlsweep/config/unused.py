"""Settings that a job makes no use of, which must not pass for ones that had an effect."""

from collections.abc import Collection, Sequence

from rlsweep.algorithms.protocols import HasReplay, NamesUnused, offers
from rlsweep.config.schema import SEARCH_SPACE
from rlsweep.errors import UsageError
from rlsweep.training.job import Job


def unused_settings(job: Job) -> dict[str, str]:
    """Each with the reason. Nothing is known of a trainer whose settings have no `unused(spaces, network)`."""
    settings, unused = job.algorithm, {}
    if not job.episode_plot.every:
        unused["episode_plot.episodes"] = "episode_plot.every is not set"
    if not hasattr(settings, "search_space"):
        unused[SEARCH_SPACE] = "only rlsweep tune searches it"
    if job.stop.score is None:
        unused["stop.every"] = "stop.score is not set"
    if offers(settings, NamesUnused):
        unused |= job.network.unused(job.spaces) | settings.unused(job.spaces, job.network)
        if not offers(settings, HasReplay):
            unused["keep_replay"] = "the algorithm has no replay"
        if not job.evaluation.sample_actions:
            unused["algorithm.evaluation_epsilon"] = "evaluation.sample_actions is not set"
    return unused


def refuse_unused(typed: Collection[str], jobs: Sequence[Job], unresolved: str) -> None:
    """`unresolved` is the text of their configs, in which one setting may refer to another."""
    left = {key: "" for key in typed if f"${{{key}}}" not in unresolved}
    for job in jobs:
        unused = unused_settings(job)
        if not (left := {key: unused[key] for key in left if key in unused}):
            return
    for key in sorted(left):
        raise UsageError(f"{key} would have no effect, as {left[key]}.")
