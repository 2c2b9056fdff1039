"""The whole report as one HTML file that needs no other."""

import base64
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

import pandas as pd

from rlsweep.report import text
from rlsweep.report.aggregate import Aggregate
from rlsweep.report.results import Result

_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1a1a1a; background: white; max-width: 68rem; margin: 2rem auto;
       padding: 0 1rem }
div { overflow: auto; max-height: 32rem; margin: 1rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .7rem; text-align: right; border-bottom: 1px solid #ddd; white-space: nowrap }
th { position: sticky; top: 0; background: white }
.left { text-align: left; white-space: normal }
img { max-width: 100%; max-height: 48rem; display: block; margin: 1.5rem 0 }
pre { white-space: pre-wrap; overflow-wrap: anywhere; background: #f4f4f4; padding: .6rem }
</style>"""


def table(columns: Mapping[str, Sequence[str]]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        sides = (' class="left"' if heading in text.LEFT_ALIGNED else "" for heading in columns)
        return "".join(f"<{tag}{side}>{escape(cell)}</{tag}>" for side, cell in zip(sides, cells, strict=True))

    rows = [row("th", list(columns)), *(row("td", cells) for cells in zip(*columns.values(), strict=True))]
    return "<div><table>" + "\n".join(f"<tr>{cells}</tr>" for cells in rows) + "</table></div>"


def _estimates(frame: pd.DataFrame) -> str:
    intervals = [
        "" if pd.isna(low) else f"{low:.2f} to {high:.2f}" for low, high in frame[["ci_low", "ci_high"]].to_numpy()
    ]
    shown = frame.drop(columns=["ci_low", "ci_high"]).map(lambda cell: cell if isinstance(cell, str) else f"{cell:.2f}")
    return table({**{str(name): list(cells) for name, cells in shown.items()}, "95% interval": intervals})


def _paragraphs(lines: Sequence[str]) -> list[str]:
    return [f"<p>{escape(line)}</p>" for line in lines]


def page(
    commands: Mapping[str, str],
    summary: pd.DataFrame,
    notes: Sequence[str],
    pictures: Sequence[Path],
    aggregate: Aggregate | None,
    trials: pd.DataFrame | None,
    results: Sequence[Result],
) -> str:
    """`commands` is by the name of each sweep."""
    name = escape(", ".join(commands))
    parts = [
        _HEAD,
        f"<title>rlsweep {name}</title><h1>{name}</h1>",
        *(f"<pre>{escape(c)}</pre>" for c in commands.values()),
    ]
    parts += [table(text.columns(summary)), *_paragraphs([text.METHOD, *notes])]
    for path in pictures:
        data = base64.b64encode(path.read_bytes()).decode()
        parts.append(f'<img alt="{escape(path.stem.replace("_", " "))}" src="data:image/png;base64,{data}">')
    if aggregate:
        lines = [f"On {', '.join(aggregate.environments)}. 0 is the worst first or final return, and 1 the best score."]
        lines += [f"Left out, as it has no score on one of them: {name}" for name in aggregate.left_out]
        parts += [
            "<h2>Across environments</h2>",
            *_paragraphs(lines),
            _estimates(aggregate.scores),
            _estimates(aggregate.improvements),
        ]
    if trials is not None:
        warning = "The best of these scores are flattered by luck, as they were picked from many."
        parts += ["<h2>Trials</h2>", *_paragraphs([warning]), table(text.columns(trials))]
    if unfinished := [result.record for result in results if not result.finished]:
        items = [f"<li>{escape(run.name)}: {escape(run.error or run.status)}</li>" for run in unfinished]
        parts += ["<h2>Runs that did not finish</h2><ul>", *items, "</ul>"]
    return "\n".join(parts) + "\n</html>\n"
