"""What a task of the job array does."""

import signal
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from submitit.helpers import DelayedSubmission

from rlsweep.parallel import processes
from rlsweep.parallel.fork_server import start_server
from rlsweep.store.address import Address
from rlsweep.store.run import RunFolder
from rlsweep.store.sweep import SweepFolder
from rlsweep.sweep.grouping import unfinished
from rlsweep.sweep.scheduler import schedule
from rlsweep.tracking.background import BackgroundTracker

_SECONDS_FOR_A_WARNING = 5


@dataclass(frozen=True)
class Task:
    folders: list[RunFolder]
    launch_dir: Path

    def __call__(self) -> None:
        """Writes only its run folders, and to any tracking server: SQLite is not safe across machines."""
        sys.path.append(str(self.launch_dir))
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        sweep = SweepFolder(self.folders[0].path.parent)
        address = Address.of(sweep.path.parent, self.launch_dir)
        try:
            start_server()
            runs = unfinished(self.folders)
            tracker = BackgroundTracker(address, sweep, self.folders) if address.is_http else None
            if runs:
                schedule(runs, bars=False)
            if tracker:
                tracker.finish()
        except KeyboardInterrupt:
            # Cancelled or pre-empted, and saved. A cluster that does not requeue by itself sends its warning next.
            with suppress(KeyboardInterrupt):
                time.sleep(_SECONDS_FOR_A_WARNING)
            sys.exit(1)

    def checkpoint(self) -> DelayedSubmission:
        """submitit calls this on Slurm's warning, and then requeues the task."""
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        processes.stop_all_workers()
        return DelayedSubmission(self)
