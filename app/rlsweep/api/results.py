"""A sweep and its runs, as Python sees them. Everything is read from the folders when it is asked for."""

import html
import io
import os
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlsweep.api.client import run_command
from rlsweep.api.lending import digests_of
from rlsweep.api.messages import Ended
from rlsweep.api.overrides import checked, for_environments
from rlsweep.errors import UsageError
from rlsweep.report.lookup import best_run
from rlsweep.store.run import RunFolder
from rlsweep.store.sweep import SweepFolder

if TYPE_CHECKING:
    import pandas as pd

    from rlsweep.agent.agent import Agent
    from rlsweep.report.results import Result
    from rlsweep.training.finding import Which


class RunsFailed(Exception):
    def __init__(self, message: str, sweep: Sweep | None = None) -> None:
        super().__init__(message)
        self.sweep = sweep
        """With the runs that did finish."""


class _Stored:
    def __init__(self, path: Path, given: Mapping[str, Any] | None = None) -> None:
        self.path, self._given = path, dict(given or {})

    def __fspath__(self) -> str:
        return str(self.path)

    def _command(self, verb: str, arguments: Sequence[str]) -> Ended:
        configs = set()
        for path in self.path.glob("config.yaml" if isinstance(self, Run) else "*/config.yaml"):
            with suppress(OSError):
                configs.add(path.read_text("utf-8", "replace").partition("\n")[2])
        return run_command([verb, str(self.path), *checked(arguments)], self._given, " ".join(configs))


class Run(_Stored):
    """It stands for its folder wherever a path is taken."""

    def __init__(self, path: Path, given: Mapping[str, Any] | None = None) -> None:
        super().__init__(path, given)
        self._folder = RunFolder(path)
        record = self._folder.record()
        self.environment, self.configuration, self.seed = record.environment, record.configuration, record.seed

    def __repr__(self) -> str:
        return f"<Run {self._folder.record().name}: {self.status}>"

    @property
    def status(self) -> str:
        return self._folder.record().status

    @property
    def score(self) -> float | None:
        """Of its objective, in its final evaluation."""
        from rlsweep.report.results import Result

        return result.value if (result := Result.read(self._folder)).finished else None

    @property
    def config(self) -> dict[str, Any]:
        return self._folder.config()

    @property
    def metrics(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self._folder.metrics())

    def agent(self, checkpoint: Which | None = None, sample: bool | None = None, seed: int = 0) -> Agent:
        """As `rlsweep.load`."""
        from rlsweep.agent.agent import load

        return load(self.path, checkpoint, sample, seed)

    def export(self, path: str | os.PathLike[str], *options: str) -> Path:
        """As `rlsweep export RUN --out PATH OPTIONS`."""
        self._command("export", [f"--out={os.fspath(path)}", *options])
        return Path(path)


class Sweep(_Stored):
    """A notebook shows its report."""

    @property
    def _folder(self) -> SweepFolder:
        return SweepFolder(self.path)

    def __repr__(self) -> str:
        return f"<Sweep {self.path} with {len(self._folder.runs())} runs>"

    def _repr_html_(self) -> str:
        page = self._folder.report_path / "index.html"
        if not (page.exists() and self._folder.record().concluded):
            with redirect_stdout(io.StringIO()):
                self._command("report", [])
        style = "width: 100%; height: 46rem; border: 0; background: white"
        return f'<div><iframe sandbox style="{style}" srcdoc="{html.escape(page.read_text("utf-8"))}"></iframe></div>'

    @property
    def _results(self) -> list[Result]:
        from rlsweep.report.results import read_results, scored_of

        return scored_of(read_results([self._folder])[0])

    @property
    def summary(self) -> pd.DataFrame:
        """The table of `summary.csv`."""
        from rlsweep.report import tables
        from rlsweep.report.baselines import baseline_results

        results = self._results
        table = tables.with_speed(tables.summary(results), tables.curves(results))
        return _as_read(tables.with_baselines(table, baseline_results(results)))

    @property
    def curves(self) -> pd.DataFrame:
        """The table of `curves.csv`."""
        from rlsweep.report import tables

        return tables.curves(self._results)

    @property
    def runs(self) -> list[Run]:
        return [Run(run.path, self._given) for run in self._folder.records()]

    def best_run(self, environment: str | None = None) -> Run:
        """The best seed of the configuration that is ranked first."""
        return Run(best_run(self._folder, environment).path, self._given)

    def best_agent(self, environment: str | None = None) -> Agent:
        return self.best_run(environment).agent()

    def _take_again(self, env: Any) -> None:
        if env is None:
            return
        given, code = for_environments(env, ())[1], self._folder.record().code
        if not given or not digests_of(given).items() <= code.items():
            raise UsageError(
                "env= can only give the function that this sweep was trained on again, and this is another. "
                "To score a variant, add +evaluation.kwargs.KEY=VALUE. To train on another task, use init_from."
            )
        self._given |= given

    def resume(self, *overrides: str, env: Any = None) -> Sweep:
        """As `rlsweep resume SWEEP OVERRIDES`. After `open`, `env` gives one that has no name in `__main__` again."""
        self._take_again(env)
        return concluded(self, self._command("resume", overrides).status)

    def evaluate(self, *overrides: str, env: Any = None) -> pd.DataFrame:
        """As `rlsweep evaluate SWEEP OVERRIDES`. Returns the summary of that."""
        import pandas as pd

        self._take_again(env)
        if self._command("evaluate", overrides).status:
            raise RunsFailed("Some runs could not be evaluated; the causes have been printed.", self)
        return pd.read_csv(max(self._folder.evaluations_path.glob("*/summary.csv"), key=os.path.getmtime))


def _as_read(table: pd.DataFrame) -> pd.DataFrame:
    """With the types that reading its file gives, so that a swept number is a number."""
    import pandas as pd

    return pd.read_csv(io.StringIO(table.to_csv(index=False)))


def concluded(sweep: Sweep, status: int) -> Sweep:
    """That some settings diverge is a result, and any other failure an error."""
    records = list(SweepFolder(sweep.path).records().values()) if status else []
    failed = [record for record in records if record.status == "failed"]
    errors = [record for record in failed if not record.diverged]
    if status and (errors or not failed or len(failed) == len(records)):
        cause = f"{first.name}: {first.error}" if (first := next(iter(errors or failed), None)) else "see above."
        raise RunsFailed(
            f"{len(failed) or 'Some'} of {len(records)} runs in {sweep.path} did not finish. {cause}", sweep
        )
    return sweep
