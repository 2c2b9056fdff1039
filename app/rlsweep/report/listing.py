"""`rlsweep list`. It reads little of each sweep, and loads no large library."""

import csv
import os
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from rlsweep import digits
from rlsweep.errors import UsageError
from rlsweep.store.locate import names_of
from rlsweep.store.objective import RETURN, Objective
from rlsweep.store.sweep import SweepFolder, sweeps_in

_HEADINGS = "name", "age", "status", "runs", "size", "folder", "best"
_RIGHT_ALIGNED = "age", "runs", "size"
_AGES = (86400, "d"), (3600, "h"), (60, "min"), (1, "s")
_SIZES = (10**9, "GB"), (10**6, "MB"), (10**3, "kB")
_MOST_ENVIRONMENTS = 3


def listing(runs_dir: Path) -> str:
    """The newest last."""
    if not runs_dir.is_dir() and runs_dir != Path("runs"):
        raise UsageError(f"{runs_dir} does not exist.")
    sweeps = sweeps_in(runs_dir)
    unreadable = sorted({path.parent for path in runs_dir.glob("*/sweep.json")} - {sweep.path for sweep in sweeps})
    rows = [["", "", "damaged", "", "", str(path), ""] for path in unreadable] + list(map(_row, sweeps))
    if not rows:
        return f"There are no sweeps in {runs_dir}."
    columns = []
    for heading, *cells in zip(_HEADINGS, *rows, strict=True):
        texts = ["".join(sign if sign.isprintable() else " " for sign in text) for text in (heading, *cells)]
        pad, width = str.rjust if heading in _RIGHT_ALIGNED else str.ljust, max(map(len, texts))
        columns.append([pad(text, width) for text in texts])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _row(sweep: SweepFolder) -> list[str]:
    records = list(sweep.records().values())
    counts, runs = (
        Counter[str](record.status if record.over else "interrupted" for record in records),
        len(sweep.runs()),
    )
    if sweep.is_in_training:
        status = f"running, {len(records) - counts['interrupted']} done"
    else:
        counts["damaged"] = runs - len(records)
        troubles = [f"{count} {what}" for what, count in counts.items() if count and what != "finished"]
        status = ", ".join(troubles) or ("interrupted" if {r.stage for r in records} == {"search"} else "finished")
    age, size = _in_units(time.time() - sweep.started, _AGES), _in_units(_bytes_in(sweep.path), _SIZES)
    return [",".join(names_of(sweep)), age, status, str(runs), size, str(sweep.path), _best(sweep)]


def _in_units(number: float, units: tuple[tuple[int, str], ...]) -> str:
    size, unit = next((each for each in units if number >= each[0]), units[-1])
    return f"{number / size:.0f} {unit}"


def _bytes_in(folder: str | Path) -> int:
    total = 0
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):  # a draft comes and goes
                total += _bytes_in(entry.path) if entry.is_dir(follow_symlinks=False) else entry.stat().st_size
    return total


def _best(sweep: SweepFolder) -> str:
    """For each environment of its last report. Each budget has its own first rank."""
    leaders: dict[str, list[tuple[float, str]]] = {}
    with suppress(OSError, LookupError, ValueError, UsageError, csv.Error):
        for row in csv.DictReader((sweep.report_path / "summary.csv").read_text("utf-8").splitlines(keepends=True)):
            score, objective = (
                row.get("objective_mean", row["eval_return"]),
                Objective.parse(row.get("objective", RETURN)),
            )
            if score and row["rank"] in ("", "1") and row["algorithm"] != "baseline":
                text = f"{objective.label} " * (objective.metric != RETURN) + digits.shown(float(score))
                leaders.setdefault(row["environment"], []).append(
                    (objective.sign * float(score), f"{text} ({row['configuration']})")
                )
    shown = [f"{name}: {max(own)[1]}" for name, own in leaders.items()]
    return "; ".join(shown[:_MOST_ENVIRONMENTS] + ["..."] * (len(shown) > _MOST_ENVIRONMENTS))
