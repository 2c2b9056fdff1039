"""The summary as people read it, on a terminal or as Markdown, and as spreadsheets read it."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from rlsweep import digits
from rlsweep.report.baselines import BASELINE
from rlsweep.report.results import Result
from rlsweep.report.tables import READING
from rlsweep.store.objective import RETURN, SUCCESS, Objective, label_of

LEFT_ALIGNED = {"environment", "configuration", "versus best", "notes", "beats"}
METHOD = (
    "Final policies' mean evaluation score over seeds, with Student's t intervals. Ranks are among configurations "
    "with the same steps. Worse means by Welch's test at 5%, with Holm's correction."
)
_MOST_READINGS_PRINTED = 2
_MOST_ROWS_PRINTED, _MOST_FAILURES_PRINTED = 20, 10  # for each environment, and in all


def _cells(row: Any, readings: Sequence[str]) -> dict[str, str]:
    objective, is_baseline = Objective.parse(row["objective"]), row["algorithm"] == BASELINE
    value, low, high = (row[f"objective_{part}"] for part in ("mean", "low", "high"))
    notes = {"failed": row["failed"], "unfinished": row["unfinished"], "episodes capped": row["capped_episodes"]}
    others = {name.removeprefix(READING): row[name] for name in readings} | {RETURN: row["eval_return"]}
    return {
        "environment": row["environment"],
        "rank": "" if pd.isna(row["rank"]) else str(row["rank"]),
        "configuration": row["configuration"],
        "seeds": "" if is_baseline else str(row["seeds"]),
        "steps": "" if pd.isna(row["steps"]) else f"{row['steps']:,}",
        _heading(objective.metric): "" if pd.isna(value) else digits.shown(value),
        "95% interval": ""
        if pd.isna(low)
        else f"{digits.shown(low, value or high)} to {digits.shown(high, value or high)}",
        "versus best": BASELINE if is_baseline else row["versus_best"],
        **{_heading(name): digits.shown(x) for name, x in others.items() if name != objective.metric and pd.notna(x)},
        "notes": ", ".join(f"{count} {what}" for what, count in notes.items() if count),
    }


def _heading(metric: str) -> str:
    return f"eval {metric}" if metric == RETURN else metric if label_of(metric) in LEFT_ALIGNED else label_of(metric)


def columns(summary: pd.DataFrame, most_readings: int | None = None) -> dict[str, list[str]]:
    """By heading. Those with nothing in them are left out. The success rate is the first of the readings."""
    readings = sorted(
        (name for name in summary.columns if name.startswith(READING)), key=lambda name: not name.endswith(SUCCESS)
    )
    rows = [_cells(row, readings[:most_readings]) for row in summary.to_dict("records")]
    headings = sorted(dict.fromkeys(heading for row in rows for heading in row), key="notes".__eq__)
    return {heading: column for heading in headings if any(column := [row.get(heading, "") for row in rows])}


def _padded(summary: pd.DataFrame, escape: Callable[[str], str], most_readings: int | None = None) -> list[list[str]]:
    """The headings, a rule and the rows."""
    padded = []
    for heading, column in columns(summary, most_readings).items():
        left = heading in LEFT_ALIGNED
        cells = [escape(heading), *(map(escape, column) if left else column)]
        width = max(map(len, cells))
        first, *rest = (cell.ljust(width) if left else cell.rjust(width) for cell in cells)
        padded.append([first, "-" * width, *rest])
    return [list(row) for row in zip(*padded, strict=True)]


def failures(results: Sequence[Result]) -> list[Result]:
    return [result for result in results if result.record.status == "failed"]


def for_terminal(summary: pd.DataFrame, results: Sequence[Result], notes: Sequence[str]) -> str:
    early = summary.groupby("environment", sort=False).cumcount() < _MOST_ROWS_PRINTED
    shown, failed = summary[early | (summary["algorithm"] == BASELINE)], failures(results)
    lines = ["  ".join(row).rstrip() for row in _padded(shown, str, _MOST_READINGS_PRINTED)]
    if len(shown) < len(summary):
        lines.append(f"... and {len(summary) - len(shown):,} more rows in the report")
    lines += ["", *notes] if notes else []
    for result in failed[:_MOST_FAILURES_PRINTED]:
        lines += ["", f"Failed: {result.record.name}: {result.record.error}", f"  Log: {result.folder.log_path}"]
    if len(failed) > _MOST_FAILURES_PRINTED:
        lines.append(f"... and {len(failed) - _MOST_FAILURES_PRINTED:,} more failures in the report")
    return "\n".join(lines)


def as_markdown(summary: pd.DataFrame, results: Sequence[Result], notes: Sequence[str]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in _padded(summary, _escape_markdown)]
    lines += ["", METHOD, "", *(f"- {_escape_markdown(note)}" for note in notes)]
    lines += [f"- Failed: {_escape_markdown(f'{r.record.name}: {r.record.error}')}" for r in failures(results)]
    return "\n".join(lines).rstrip() + "\n"


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&$~]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))


def as_csv(table: pd.DataFrame) -> str:
    text_columns = table.select_dtypes(exclude="number").columns
    safe = table.assign(**{name: table[name].map(_escape_formula) for name in text_columns})
    return safe.rename(columns=_escape_formula).to_csv(index=False, float_format="%.10g")


def _escape_formula(cell: Any) -> Any:
    """A spreadsheet runs text that starts with one of these signs, unless it is a number."""
    is_formula = isinstance(cell, str) and re.match(r"[=+\-@\t\r]", cell) and not re.fullmatch(r"[-+][\d.eE+-]+", cell)
    return f"'{cell}" if is_formula else cell
