"""The summary as people read it, on a terminal or as Markdown, and as spreadsheets read it."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from rlsweep.report.tables import Result

_HEADINGS = ("environment", "configuration", "seeds", "steps", "eval return", "95% interval", "notes")
_LEFT_ALIGNED = (0, 1, 6)


def _cells(row: Any) -> list[str]:
    digits = 1 if abs(row.eval_return) >= 10 else 3
    notes = {"failed": row.failed, "unfinished": row.unfinished, "episodes capped": row.capped_episodes}
    return [
        row.environment,
        row.configuration,
        str(row.seeds),
        f"{row.steps:,}" if row.seeds else "",
        f"{row.eval_return:.{digits}f}" if row.seeds else "",
        f"{row.ci_low:.{digits}f} to {row.ci_high:.{digits}f}" if row.seeds > 1 else "",
        ", ".join(f"{count} {what}" for what, count in notes.items() if count),
    ]


def _table(summary: pd.DataFrame, escape: Callable[[str], str]) -> list[list[str]]:
    """Padded cells: the headings, a rule and the rows. Columns with nothing in them are left out."""
    columns = []
    for index, (heading, *cells) in enumerate(zip(_HEADINGS, *map(_cells, summary.itertuples()), strict=True)):
        if any(cells):
            left = index in _LEFT_ALIGNED
            cells = [heading, *(map(escape, cells) if left else cells)]
            width = max(map(len, cells))
            padded = [cell.ljust(width) if left else cell.rjust(width) for cell in cells]
            columns.append([padded[0], "-" * width, *padded[1:]])
    return [list(row) for row in zip(*columns, strict=True)]


def _failures(results: Sequence[Result]) -> list[Result]:
    return [result for result in results if result.record.status == "failed"]


def for_terminal(summary: pd.DataFrame, results: Sequence[Result]) -> str:
    lines = ["  ".join(row).rstrip() for row in _table(summary, str)]
    for result in _failures(results):
        lines += ["", f"Failed: {result.record.name}: {result.record.error}", f"  Log: {result.folder.log_path}"]
    return "\n".join(lines)


def as_markdown(summary: pd.DataFrame, results: Sequence[Result]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in _table(summary, _escape_markdown)]
    lines += ["", "Final policies' mean evaluation return over seeds, with Student's t intervals.", ""]
    lines += [f"- Failed: {_escape_markdown(f'{r.record.name}: {r.record.error}')}" for r in _failures(results)]
    return "\n".join(lines).rstrip() + "\n"


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&$~]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))


def as_csv(table: pd.DataFrame) -> str:
    text_columns = table.select_dtypes(exclude="number").columns
    safe = table.assign(**{name: table[name].map(_escape_formula) for name in text_columns})
    return safe.to_csv(index=False, float_format="%.10g")


def _escape_formula(cell: Any) -> Any:
    """A spreadsheet runs text that starts with one of these signs, unless it is a number."""
    is_formula = isinstance(cell, str) and re.match(r"[=+\-@\t\r]", cell) and not re.fullmatch(r"[-+][\d.eE+-]+", cell)
    return f"'{cell}" if is_formula else cell
