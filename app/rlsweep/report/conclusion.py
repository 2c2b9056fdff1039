"""What a sweep has found, in a few sentences for each environment."""

import math
import shlex
from collections import Counter
from collections.abc import Sequence

from rlsweep import digits
from rlsweep.report.ranking import Contest, Entry
from rlsweep.report.results import Result, grouped
from rlsweep.report.verdicts import Verdict, seeds_to_tell

_MOST_NAMED, _FEWEST_SEEDS, _MOST_SEEDS = 3, 5, 30


def conclusions(results: Sequence[Result], contests: Sequence[Contest], baselines: Sequence[Result]) -> list[str]:
    lines = []
    for environment, own in grouped(results, lambda result: result.record.environment).items():
        theirs = [result for result in baselines if result.record.environment == environment]
        ours = [contest for contest in contests if contest.environment == environment]
        sentences = [_outcome(contest, len(ours) > 1) for contest in ours] or ["No run has finished."]
        lines.append(
            " ".join(
                [f"{environment}:", *sentences, *_gain(own, ours), *_goal(own), *_baselines(theirs), *_failures(own)]
            )
        )
    return lines


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        return f"{', '.join(names[: _MOST_NAMED - 1])} and {len(names) - _MOST_NAMED + 1} others"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _score(contest: Contest, entry: Entry) -> str:
    seeds = f"{len(entry.merits)} seeds" if len(entry.merits) > 1 else "one seed"
    value = digits.shown(contest.objective.sign * entry.merits.mean())
    return f"{contest.objective.label} {value} over {seeds}" + f", counting {entry.failed} failed" * bool(entry.failed)


def _outcome(contest: Contest, one_of_several: bool) -> str:
    best, *others = contest.entries
    at = f"At {contest.steps:,} steps, " * one_of_several
    at = f"At {contest.steps:,} steps, the most that all reached, " if contest.cut_short else at
    at = f"After {contest.minutes:g} minutes, " if contest.minutes else at
    if not others:
        return f"{at}{best.configuration} has {_score(contest, best)}."
    named = {verdict: [entry.configuration for entry in others if entry.verdict == verdict] for verdict in Verdict}
    if len(named[Verdict.WORSE]) == len(others):
        rest = others[0].configuration if len(others) == 1 else f"all {len(others)} others"
        return f"{at}{best.configuration} is best ({_score(contest, best)}), and beats {rest}."
    leads = "ties for the best mean" if others[0].rank == 1 else "has the best mean"
    sentences = [f"{at}{best.configuration} {leads} ({_score(contest, best)})."]
    if names := named[Verdict.UNTOLD]:
        sentences.append(f"These seeds cannot tell it from {_listed(names)}.")
    if names := named[Verdict.TOO_FEW]:
        sentences.append(f"There are too few seeds to tell it from {_listed(names)}.")
    if names := named[Verdict.WORSE]:
        sentences.append(f"It beats {_listed(names)}.")
    return " ".join(sentences)


def _gain(results: Sequence[Result], contests: Sequence[Contest]) -> list[str]:
    """Of a study, on new seeds."""
    untuned = {
        result.record.configuration for result in results if result.record.untuned and result.record.stage == "retest"
    }
    for contest in contests:
        for entry in (entry for entry in contest.entries if entry.configuration in untuned):
            if not (gain := contest.entries[0].merits.mean() - entry.merits.mean()):
                return ["Tuning gained nothing over the defaults."]
            doubt = ", which may be luck" * (entry.verdict != Verdict.WORSE)
            return [f"The defaults have {_score(contest, entry)}, so tuning gained {digits.shown(gain)}{doubt}."]
    return []


def _goal(results: Sequence[Result]) -> list[str]:
    sentences = []
    for goal, own in grouped([result for result in results if result.finished], lambda result: result.goal).items():
        if goal is not None:
            sentences.append(f"{sum(bool(result.at_goal) for result in own)} of {len(own)} runs reached {goal:g}.")
    return sentences


def _baselines(baselines: Sequence[Result]) -> list[str]:
    means = {
        name: sum(result.value for result in own) / len(own)
        for name, own in grouped(baselines, lambda result: result.record.configuration).items()
    }
    scored = [f"{name} gets {digits.shown(mean)}" for name, mean in means.items() if not math.isnan(mean)]
    return [f"Of the baselines, {_listed(scored)}."] if scored else []


def _failures(results: Sequence[Result]) -> list[str]:
    failed = [result.record for result in results if result.record.status == "failed"]
    unfinished = sum(not result.finished for result in results) - len(failed)
    sentences = [f"{unfinished} of {len(results)} runs have not finished."] * bool(unfinished)
    if failed:
        causes = Counter("diverged" if record.diverged else record.error or "no cause was given" for record in failed)
        cause, names = causes.most_common(1)[0][0], list(dict.fromkeys(record.configuration for record in failed))
        why = ("mostly: " if len(causes) > 1 else "") + cause[:150].rstrip(".")
        sentences.append(f"{len(failed)} of {len(results)} runs failed, in {_listed(names)} ({why}).")
    return sentences


def more_seeds(results: Sequence[Result], contests: Sequence[Contest], sweep: str) -> list[str]:
    """How to settle what is open, if a fair number of seeds would be likely to."""
    needed, vary = [], False
    for contest in contests:
        best, *others = contest.entries
        for entry in (entry for entry in others if entry.verdict != Verdict.WORSE):
            vary |= len({*best.merits, *entry.merits}) > 1
            needed.append(seeds_to_tell(best.merits, entry.merits, len(contest.entries)))
    if needed and not vary:
        return ["Every seed of those has the same score."]
    if not (within_reach := [count for count in needed if count <= _MOST_SEEDS]):
        return [f"Seeds vary so much beside those gaps that it would take over {_MOST_SEEDS} to settle them."] * bool(
            needed
        )
    seeds = {result.record.seed for result in results}
    more = max(math.ceil(max(within_reach)) - len(seeds), _FEWEST_SEEDS - len(seeds), 2)
    share = "that" if len(within_reach) == len(needed) else f"{len(within_reach)} of those {len(needed)} comparisons"
    if any(result.record.follows_seed for result in results):
        return [f"{more} more seeds would be likely to settle {share}."]
    command = shlex.join(["rlsweep", "resume", sweep, f"seed=range({max(seeds) + 1},{max(seeds) + 1 + more})"])
    return [f"{more} more seeds would be likely to settle {share}. To add them:", f"  {command}"]
