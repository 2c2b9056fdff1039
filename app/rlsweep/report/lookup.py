"""What users call sweeps and runs: a path, `latest` or a name, and after a slash `best` or a run's number."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from rlsweep.errors import UsageError, suggest
from rlsweep.store.locate import names_of
from rlsweep.store.run import RunFolder
from rlsweep.store.sweep import SweepFolder, sweeps_in

if TYPE_CHECKING:
    from rlsweep.report.results import Result

LATEST, BEST = "latest", "best"


def look_up(where: str | Path, runs_dir: Path, passed_over: Callable[[SweepFolder], bool] = lambda _: False) -> Path:
    """Of several sweeps with one name, the newest."""
    path = Path(where).expanduser()
    if path.is_file() or SweepFolder(path).exists or (path.exists() and SweepFolder(path.resolve().parent).exists):
        return path
    sweeps = [sweep for sweep in reversed(sweeps_in(runs_dir)) if not passed_over(sweep)]

    def named(name: Path) -> SweepFolder | None:
        fitting = (sweep for sweep in sweeps if str(name) in (LATEST, sweep.path.name) or str(name) in names_of(sweep))
        return SweepFolder(name) if SweepFolder(name).exists else next(fitting, None)

    if sweep := named(path):
        return sweep.path
    if path.parent != Path() and (sweep := named(path.parent)):
        return (best_run(sweep) if path.name == BEST else _numbered(sweep, path.name)).path
    if path.exists():
        return path
    if len(path.parts) > 2 or path.is_absolute():
        raise UsageError(f"{path} does not exist.")
    hint = (
        f" {suggest(path.parts[0], {LATEST, *(name for sweep in sweeps for name in names_of(sweep))})}"
        if sweeps
        else ""
    )
    raise UsageError(f"{path} does not exist, and is not the name of a sweep in {runs_dir}.{hint}")


def _numbered(sweep: SweepFolder, name: str) -> RunFolder:
    runs = sweep.planned_runs()
    for number, run in enumerate(runs):
        if name == run.path.name or (name.isdecimal() and int(name) == number):
            return run
    raise UsageError(f"{sweep.path} has no run {name}. Choose {BEST}, or a number from 0 to {len(runs) - 1}.")


def best_run(sweep: SweepFolder, environment: str | None = None) -> RunFolder:
    """The best seed of the configuration that the report ranks first."""
    from rlsweep.report.results import read_results, scored_of

    results = scored_of(read_results([sweep])[0])
    names = list(dict.fromkeys(result.record.environment for result in results))
    if environment is None and len(names) > 1:
        each = (f"{_best_or_none(sweep, results, name)} on {name}" for name in names)
        raise UsageError(f"{sweep.path} has a best run for each environment. Choose one: {'; '.join(each)}.")
    if environment not in (None, *names):
        raise UsageError(f"{sweep.path} has no run on {environment}. {suggest(environment, names)}")
    return _best_of(sweep, results, environment)


def _best_of(sweep: SweepFolder, results: list[Result], environment: str | None) -> RunFolder:
    from rlsweep.report.ranking import contests
    from rlsweep.report.trials import standings

    results = [result for result in results if environment in (None, result.record.environment)]
    if not (ranked := contests(results)):
        raise UsageError(f"No run of {sweep.path} has finished.")
    winner = max((contest.entries[0] for contest in ranked), key=lambda entry: entry.merits.mean()).configuration
    if results[0].record.stage == "search":
        winner = next(iter(standings(results)))
    seeds = [result for result in results if result.finished and result.record.configuration == winner]
    if not seeds:
        raise UsageError(f"The best trial of {sweep.path} is still to train on. Its own command continues it.")
    return max(seeds, key=lambda result: result.merit).folder


def _best_or_none(sweep: SweepFolder, results: list[Result], environment: str) -> str:
    try:
        return str(_best_of(sweep, results, environment).path)
    except UsageError:
        return "none yet"
