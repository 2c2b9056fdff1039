"""The summary as people read it, on a terminal or as Markdown, and as spreadsheets read it."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from rlsweep.report.results import Result

_HEADINGS = (
    "environment",
    "rank",
    "configuration",
    "seeds",
    "steps",
    "eval return",
    "95% interval",
    "versus best",
    "notes",
)
LEFT_ALIGNED = {"environment", "configuration", "versus best", "notes", "beats"}
METHOD = (
    "Final policies' mean evaluation return over seeds, with Student's t intervals. Ranks are among configurations "
    "with the same steps. Worse means by Welch's test at 5%, with Holm's correction."
)
_MOST_ROWS_PRINTED, _MOST_FAILURES_PRINTED = 20, 10  # for each environment, and in all


def _cells(row: Any) -> list[str]:
    digits = 1 if abs(row.eval_return) >= 10 else 3
    notes = {"failed": row.failed, "unfinished": row.unfinished, "episodes capped": row.capped_episodes}
    return [
        row.environment,
        "" if pd.isna(row.rank) else str(row.rank),
        row.configuration,
        str(row.seeds),
        f"{row.steps:,}" if row.seeds else "",
        f"{row.eval_return:.{digits}f}" if row.seeds else "",
        f"{row.ci_low:.{digits}f} to {row.ci_high:.{digits}f}" if row.seeds > 1 else "",
        row.versus_best,
        ", ".join(f"{count} {what}" for what, count in notes.items() if count),
    ]


def columns(summary: pd.DataFrame) -> dict[str, list[str]]:
    """By heading. Those with nothing in them are left out."""
    cells = zip(*map(_cells, summary.itertuples()), strict=True)
    return {heading: list(column) for heading, column in zip(_HEADINGS, cells, strict=True) if any(column)}


def _padded(summary: pd.DataFrame, escape: Callable[[str], str]) -> list[list[str]]:
    """The headings, a rule and the rows."""
    padded = []
    for heading, column in columns(summary).items():
        left = heading in LEFT_ALIGNED
        cells = [heading, *(map(escape, column) if left else column)]
        width = max(map(len, cells))
        first, *rest = (cell.ljust(width) if left else cell.rjust(width) for cell in cells)
        padded.append([first, "-" * width, *rest])
    return [list(row) for row in zip(*padded, strict=True)]


def failures(results: Sequence[Result]) -> list[Result]:
    return [result for result in results if result.record.status == "failed"]


def for_terminal(summary: pd.DataFrame, results: Sequence[Result], notes: Sequence[str]) -> str:
    shown, failed = summary.groupby("environment", sort=False).head(_MOST_ROWS_PRINTED), failures(results)
    lines = ["  ".join(row).rstrip() for row in _padded(shown, str)]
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
