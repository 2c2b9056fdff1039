"""Tracking from a thread of the command, so that training never waits for MLflow."""

import gc
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from rlsweep.errors import describe
from rlsweep.store.address import Address
from rlsweep.store.run import RunFolder
from rlsweep.store.sweep import SweepFolder

_SECONDS_BETWEEN_UPDATES = 3
_FIRST_PATIENCE_SECONDS, _MOST_PATIENCE_SECONDS = 3, 12  # for a server's first answer


class BackgroundTracker:
    def __init__(self, address: Address, sweep: SweepFolder, own_runs: Sequence[RunFolder] = ()) -> None:
        """A Slurm task tracks only its `own_runs`."""
        self._own_runs = own_runs
        self.warmed_up = threading.Event()
        """Wait for it before importing anything large: two threads that import at once can trip over cycles."""
        self._ending = threading.Event()
        self._problem: str | None = None
        self._thread = threading.Thread(target=self._track, args=(address, sweep), daemon=True)
        self._thread.start()

    def finish(self, before_the_report: Callable[[], None] = lambda: None) -> str | None:
        """Copy the rest, the report included. Returns what went wrong, if anything did."""
        self._before_the_report = before_the_report
        self._ending.set()
        self._thread.join()
        return self._problem

    def _track(self, address: Address, sweep: SweepFolder) -> None:
        try:
            with suppress(ImportError):
                import IPython  # noqa: F401  (MLflow would import it later, and matplotlib trips over half of it)
            import rlsweep.report.write  # noqa: F401  (loaded now, while nobody waits for it)
            from rlsweep.report.episode_plots import EpisodePlots
            from rlsweep.tracking.database import Silent, connect
            from rlsweep.tracking.mirror import Mirror, catch_up
        finally:
            self.warmed_up.set()
        plots = EpisodePlots()
        mirror, last_chances = None, 2  # the first error may be one that a fresh look resolves, such as a deleted run
        patience = _FIRST_PATIENCE_SECONDS
        while last_chances:
            ending = self._ending.is_set()
            last_chances -= ending
            try:
                for run in self._own_runs or sweep.runs():  # also if MLflow cannot be reached
                    plots.redraw(run)
                if mirror is None:
                    client = connect(address, patience)
                    mirror = Mirror(client, address, sweep, plots)
                    if not self._own_runs:
                        catch_up(client, address)
                mirror.finish(self._before_the_report) if ending and not self._own_runs else mirror.update(
                    self._own_runs
                )
                if ending:
                    self._problem = mirror.problem
                    return
            except Exception as error:
                mirror, self._problem = None, address.redact(describe(error))[:300]
                is_silent = isinstance(error, Silent) or "timed out" in str(error)
                if is_silent and self._ending.is_set():
                    return
                patience = min(patience * (2 if is_silent else 1), _MOST_PATIENCE_SECONDS)
            if not gc.isenabled():  # the entry point turned it off for the imports, which are over
                gc.freeze()
                gc.enable()
            self._ending.wait(_SECONDS_BETWEEN_UPDATES)
