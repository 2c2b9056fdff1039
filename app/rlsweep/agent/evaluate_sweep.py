"""`rlsweep evaluate SWEEP`: scoring every run afterwards, and a report of that."""

import dataclasses
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence

from rlsweep import credentials
from rlsweep.agent.evaluate import keep, manner_of, print_scores, say_if_code_changed, score, variant_name
from rlsweep.agent.saved import Saved
from rlsweep.errors import UsageError, describe
from rlsweep.report.results import Result, read_results
from rlsweep.report.write import write_results
from rlsweep.store.files import Damaged
from rlsweep.store.run import RunFolder
from rlsweep.store.sweep import SweepFolder
from rlsweep.training.evaluation import evaluation_row
from rlsweep.training.finding import Which
from rlsweep.training.job import Job

_LARGEST_GROUP = 32


def evaluate_sweep(
    sweep: SweepFolder,
    which: Which,
    load: Callable[[RunFolder], Saved],
    seed: int,
    overrides: Sequence[str],
    video: bool,
) -> bool:
    """Every run plays the same episodes. Returns whether all that have an agent were scored."""
    trained, notes = read_results([sweep])
    if any(result.record.stage == "retest" for result in trained):
        trained = [result for result in trained if result.record.stage == "retest"]
    results = {result.folder: dataclasses.replace(result, metrics=[], trained=False) for result in trained}
    ready = [r.folder for r in trained if r.record.status != "failed" and r.folder.checkpoint_path(which).exists()]
    if not ready:
        raise UsageError(f"No run of {sweep.path} has a {which} checkpoint to evaluate.")
    if stopped := sum(not results[run].finished for run in ready):
        notes.append(f"{stopped} runs had not finished, and are scored as far as they had got.")
    problems, failed = set(), []

    def fail(run: RunFolder, error: BaseException) -> None:
        failed.append(run)
        results[run] = _ended(results[run], "failed", credentials.scrub(describe(error), credentials.in_use))

    def readable() -> Iterator[Saved]:
        for run in ready:
            try:
                yield load(run)
            except Damaged as error:
                fail(run, error)

    name: str = which
    for agents in _groups(readable()):
        scores, faults, most_steps = score(agents, seed)
        how = f"{which}-seed{seed}-{manner_of(agents[0])}-{agents[0].job.evaluation.episodes}"
        name = "-".join(filter(None, [how, variant_name(overrides)]))
        for row, saved in enumerate(agents):
            assert saved.run
            if row in faults:
                fail(saved.run, faults[row])
            else:
                if len(trained) == 1:
                    print_scores(saved, scores, most_steps)
                try:
                    problems.add(keep(saved, scores, row, seed, overrides, video))
                except UsageError as error:  # of filming, which should not cost the report
                    problems.add(credentials.scrub(str(error), credentials.in_use))
                    failed.append(saved.run)
                metrics = [{"step": saved.step, **evaluation_row(scores, row)}]
                scored = dataclasses.replace(results[saved.run], metrics=metrics, objective=saved.job.objective)
                results[saved.run] = _ended(scored, "finished", None)
    say_if_code_changed(sweep)
    for problem in filter(None, problems):
        print(problem, file=sys.stderr)
    notes.append(
        f"The {which} checkpoints, all on the same new episodes, so the intervals are over training seeds alone."
    )
    command = shlex.join(["rlsweep", *sys.argv[1:]])
    print(
        write_results(
            list(results.values()), notes, {sweep.path: command}, sweep.evaluations_path / name, trained=False
        )
    )
    return not failed


def _ended(result: Result, status: str, error: str | None) -> Result:
    return dataclasses.replace(result, record=dataclasses.replace(result.record, status=status, error=error))  # type: ignore[arg-type]


def _alike(one: Job, other: Job) -> bool:
    return one.group_key == other.group_key and one.algorithm == other.algorithm


def _groups(agents: Iterator[Saved]) -> Iterator[list[Saved]]:
    """Neighbours that can play as one batch, so that only a batch of them is in memory at a time."""
    group: list[Saved] = []
    for saved in agents:
        job = saved.job
        alone = job.trains_alone or job.spreads_over_cores or job.isolation != "none"
        alone = alone or not saved.run or saved.run.record().tags.get("group_size") == "1"  # it may have had to
        if group and (alone or len(group) == _LARGEST_GROUP or not _alike(job, group[0].job)):
            yield group
            group = []
        group.append(saved)
    yield from filter(None, [group])
