"""The whole report as one HTML file that needs no other, and no script."""

import base64
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from rlsweep import digits
from rlsweep.report import text
from rlsweep.report.aggregate import Aggregate
from rlsweep.report.baselines import BASELINE
from rlsweep.report.results import Result, by_configuration
from rlsweep.store.links import Links

_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1a1a1a; background: white; max-width: 72rem; margin: 1.2rem auto;
       padding: 0 1rem; font-variant-numeric: tabular-nums; overflow-wrap: anywhere }
h1 { font-size: 1.2rem } h2 { font-size: 1.1rem; margin: 1.8rem 0 .4rem }
.answer { border-left: 4px solid #0072b2; background: #f1f7fb; padding: .5rem .8rem; margin: .5rem 0 }
.rows { max-height: 34rem; overflow-y: auto }
.row { display: grid; grid-template-columns: var(--columns); column-gap: .8rem; padding: .3rem 0 .3rem 1.1rem;
       border-top: 1px solid #ddd; position: relative; font-size: 14px; text-align: right }
.row.head { position: sticky; top: 0; z-index: 1; background: white; border: 0; font-weight: 600; align-items: end;
            overflow-wrap: normal }
.left { text-align: left }
summary { cursor: pointer; list-style: none } summary:hover { background: #f6f6f6 }
summary::before { content: "\\25B8"; position: absolute; left: .1rem; top: .3rem }
details[open] > summary::before { content: "\\25BE" }
details ul { margin: 0 0 .6rem; padding-left: 2.2rem; font-size: 14px } li a { white-space: nowrap }
.terms, small { font-size: 13px; color: #555 } .terms p { margin: .2rem 0 }
table { border-collapse: collapse; margin: 1rem 0; font-size: 14px }
th, td { padding: .25rem .6rem; text-align: right; border-bottom: 1px solid #ddd }
img { max-width: 100%; max-height: 52rem; display: block; margin: 1.5rem 0 }
pre { white-space: pre-wrap; background: #f4f4f4; padding: .6rem; margin: .4rem 0; font-size: 13px }
@media (max-width: 56rem) {
  .row { display: flex; flex-wrap: wrap; text-align: left } .row.head, .row span:empty { display: none }
  .row span::before { content: attr(data-name) " "; color: #666; font-size: 12px }
  .row [data-name=configuration] { font-weight: 600; flex: 1 0 75% }
  .row [data-name=configuration]::before, .row [data-name=notes]::before { content: none }
}
</style>"""
_WIDTHS = {"rank": "2.2rem", "seeds": "2.8rem", "configuration": "minmax(9rem, 3fr)", text.RANGE: "1.7fr"}
_WIDTHS |= {text.INTERVAL: "1.7fr", "versus best": "9.5rem"}
_MOST_READINGS = 3
_FILES = {"checkpoint": "checkpoints/latest.pt", "config": "config.yaml", "log": "train.log"}


@dataclass(frozen=True)
class Page:
    folder: Path
    commands: Mapping[str, str]
    """By the name of each sweep."""
    answers: Sequence[str]
    advice: Sequence[str]
    summary: pd.DataFrame
    notes: Sequence[str]
    pictures: Sequence[Path]
    aggregate: Aggregate | None
    trials: pd.DataFrame | None
    scored: Sequence[Result]
    searched: Sequence[Result]

    def html(self) -> str:
        name = escape(", ".join(self.commands))
        links = {path: Links.of(path) for path in {r.folder.path.parent for r in [*self.scored, *self.searched]}}
        parts = [_HEAD, f"<title>rlsweep {name}</title><h1>{name}</h1>"]
        parts += [f'<p class="answer">{escape(answer)}</p>' for answer in self.answers]
        parts += _paragraphs(self.advice[:1])
        parts += [f"<pre>{escape(chr(10).join(map(str.strip, self.advice[1:])))}</pre>"] * (len(self.advice) > 1)
        for environment, own in self.summary.groupby("environment", sort=False):
            parts += [f"<h2>{escape(str(environment))}</h2>", self._rows(own, self.scored, links)]
        terms = {"A row": "opens to its seeds, and has the mean of their final scores"} | text.terms(self.summary)
        parts += ['<div class="terms"><br>', *(f"<p><b>{t}</b>: {escape(m)}.</p>" for t, m in terms.items()), "</div>"]
        parts += _paragraphs(self.notes)
        for path in self.pictures:
            data = base64.b64encode(path.read_bytes()).decode()
            parts.append(f'<img alt="{escape(path.stem.replace("_", " "))}" src="data:image/png;base64,{data}">')
        if self.aggregate:
            parts += _across(self.aggregate)
        if self.trials is not None:
            warning = "The best of these scores are flattered by luck, as they were picked from many."
            parts += ["<h2>Trials</h2>", *_paragraphs([warning]), self._rows(self.trials, self.searched, links)]
        if len(readings := [name for name in self.summary.columns if name.startswith("eval/")]) > _MOST_READINGS:
            parts += _paragraphs([f"summary.csv has all {len(readings)} of the environment's own metrics."])
        parts += ["<h2>Made by</h2>", *(f"<pre>{escape(command)}</pre>" for command in self.commands.values())]
        views = [view for own in links.values() for view in own.to_views()]
        parts += [f'<p><a href="{escape(view)}">These runs in MLflow</a></p>' for view in views]
        return "\n".join(parts) + "\n</html>\n"

    def _rows(self, summary: pd.DataFrame, results: Sequence[Result], links: Mapping[Path, Links]) -> str:
        columns, seeds = text.columns(summary, _MOST_READINGS), by_configuration(results)
        del columns["environment"]
        sides = {heading: ' class="left"' * (heading in text.LEFT_ALIGNED) for heading in columns}
        widths = " ".join(_WIDTHS.get(heading, "1fr") for heading in columns)
        headings = "".join(f"<span{side}>{escape(heading)}</span>" for heading, side in sides.items())
        parts = [f'<div class="rows" style="--columns: {widths}"><div class="row head">{headings}</div>']
        for index, (environment, name, algorithm) in enumerate(
            summary[["environment", "configuration", "algorithm"]].to_numpy()
        ):
            cells = "".join(
                f'<span{sides[h]} data-name="{escape(h)}">{escape(c[index])}</span>' for h, c in columns.items()
            )
            if algorithm == BASELINE:
                parts.append(f'<div class="row">{cells}</div>')
            else:
                items = "".join(self._seed(each, links[each.folder.path.parent]) for each in seeds[environment, name])
                parts.append(f'<details><summary class="row">{cells}</summary><ul>{items}</ul></details>')
        return "\n".join([*parts, "</div>"])

    def _seed(self, result: Result, links: Links) -> str:
        record, path = result.record, result.folder.path
        outcome = f"<b>{digits.shown(result.value)}</b>, " if result.finished else ""
        outcome += escape(record.status + f": {record.error}" * bool(record.error))
        here, anchors = quote(os.path.relpath(path, self.folder)), []
        for label, file in _FILES.items():
            if (path / file).exists():
                artifact = escape(links.to_run(path.name, file) or "")
                anchors.append(f'<a href="{here}/{file}" data-artifact="{artifact}">{label}</a>')
        anchors += [f'<a href="{escape(link)}">MLflow run</a>' for link in [links.to_run(path.name)] if link]
        folder = escape(f"{path.parent.name}/{path.name}")
        return f"<li>seed {record.seed}: {outcome} <small>{folder}</small> {' &middot; '.join(anchors)}</li>"


def for_mlflow(html: str) -> str:
    """There the page has no files beside it, so links lead to artifacts. Its frame lets none open by a click."""
    hint = '<p class="terms">To follow a link from here, open it in a new tab.</p><div class="terms">'
    linked = re.sub(r'<a href="[^"]*" data-artifact="([^"]*)"', r'<a href="\1"', html)
    return linked.replace("<a href=", '<a target="_blank" href=').replace('<div class="terms">', hint, 1)


def _paragraphs(lines: Sequence[str]) -> list[str]:
    return [f"<p>{escape(line)}</p>" for line in lines]


def _across(aggregate: Aggregate) -> list[str]:
    lines = [
        f"On {', '.join(aggregate.environments)}. Scores are scaled from the worst seen (0) to the best (1), and iqm, "
        "their interquartile mean, is the mean of the middle half. The probability is that a run of one configuration "
        "beats a run of the other on one of these environments."
    ]
    lines += [f"Left out, as it has no score on one of them: {name}" for name in aggregate.left_out]
    tables = map(_estimates, (aggregate.scores, aggregate.improvements))
    return ["<h2>Across environments</h2>", *_paragraphs(lines), *tables]


def _estimates(frame: pd.DataFrame) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        sides = (' class="left"' * (heading in text.LEFT_ALIGNED) for heading in headings)
        return "<tr>" + "".join(f"<{tag}{s}>{escape(c)}</{tag}>" for s, c in zip(sides, cells, strict=True)) + "</tr>"

    headings, rows = [*frame.columns[:-2], "95% interval"], []
    for *names, value, low, high in frame.to_numpy():
        rows.append(
            row("td", [*names, f"{value:.2f}", "too few seeds" if pd.isna(low) else f"{low:.2f} to {high:.2f}"])
        )
    return f'<div class="rows"><table>{row("th", headings)}{"".join(rows)}</table></div>'
