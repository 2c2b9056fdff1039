"""The summary as people read it, on a terminal or as Markdown, and as spreadsheets read it."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from rlsweep import digits
from rlsweep.report.baselines import BASELINE
from rlsweep.report.results import Result
from rlsweep.report.statistics import SURE
from rlsweep.report.tables import READING
from rlsweep.report.verdicts import Verdict
from rlsweep.store.objective import RETURN, SUCCESS, Objective, label_of

LEFT_ALIGNED = {"environment", "configuration", "versus best", "notes", "beats"}
RANGE, INTERVAL, SPEED, TIME = "worst to best seed", "median lies in", "steps to learn", "wall time"
TO_SCORE = "steps to score"
_VERDICTS = {
    Verdict.BEST: "best mean",
    Verdict.UNTOLD: "cannot be told apart",
    Verdict.TOO_FEW: "too few seeds to tell",
}
_NOT_PRINTED = INTERVAL, "steps"
_MOST_READINGS_PRINTED = 2
_MOST_ROWS_PRINTED, _MOST_FAILURES_PRINTED = 20, 10  # for each environment, and in all


def cells(row: Any, readings: Sequence[str] = ()) -> dict[str, str]:
    objective, is_baseline, value = (
        Objective.parse(row["objective"]),
        row["algorithm"] == BASELINE,
        row["objective_mean"],
    )
    notes = {"failed": row["failed"], "unfinished": row["unfinished"], "episodes capped": row["capped_episodes"]}
    others = {name.removeprefix(READING): row[name] for name in readings} | {RETURN: row["eval_return"]}
    ranked_by, reached = row["compared_score"], row.get("steps_to_level")
    is_ranked_by_another = pd.notna(ranked_by) and not any(
        math.isclose(ranked_by, x, rel_tol=1e-9) for x in (value, row.get("steps_to_score", math.nan))
    )

    def span(first: float, last: float) -> str:
        ends = (digits.shown(end, first, last) for end in (first, last))
        return " to ".join(ends) if row["seeds"] > 1 and pd.notna(first) else ""

    return {
        "environment": row["environment"],
        "rank": "" if pd.isna(row["rank"]) else str(row["rank"]),
        "configuration": row["configuration"],
        "seeds": "" if is_baseline else str(row["seeds"]),
        "steps": "" if pd.isna(row["steps"]) else f"{row['steps']:,}",
        _heading(objective.metric): "" if pd.isna(value) else digits.shown(value),
        RANGE: span(row["worst_seed"], row["best_seed"]),
        INTERVAL: span(row["median_low"], row["median_high"])
        * (row["median_low"] not in (row["worst_seed"], row["best_seed"])),
        "ranked by": digits.shown(ranked_by) if is_ranked_by_another else "",
        "versus best": BASELINE if is_baseline else _VERDICTS.get(row["versus_best"], row["versus_best"]),
        SPEED: "" if pd.isna(row.get("learning_level")) else "never" if pd.isna(reached) else f"{reached:,}",
        **_way_to_the_goal(row),
        TIME: "" if pd.isna(row["seconds"]) else _duration(row["seconds"]),
        **{_heading(name): digits.shown(x) for name, x in others.items() if name != objective.metric and pd.notna(x)},
        "notes": ", ".join(f"{count} {what}" for what, count in notes.items() if count),
    }


def _way_to_the_goal(row: Any) -> dict[str, str]:
    if pd.isna(row.get("reached_score")):
        return {}
    steps, seconds = row["steps_to_score"], row["seconds_to_score"]
    way = {TO_SCORE: f"{steps:,.0f}", "time to score": _duration(seconds)} if row["reached_score"] else {}
    return {SPEED: "", "reached": f"{row['reached_score']:.0f} of {row['seeds']}", **way}


def _duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds < 120 else ("min", 60) if seconds < 7200 else ("h", 3600)
    return f"{seconds / size:.1f} {unit}"


def terms(summary: pd.DataFrame) -> dict[str, str]:
    """What the table's own words mean, for those that it has."""
    shown, levels = columns(summary), summary.dropna(subset="learning_level") if "learning_level" in summary else None
    each = {} if levels is None else dict(levels[["environment", "learning_level"]].to_numpy())
    level = ", ".join(digits.shown(x) + f" on {name}" * (len(each) > 1) for name, x in each.items())
    meanings = {
        "ranked by": "the mean at the steps that all reached, with each failed seed as the worst score seen",
        **(
            {"ranked by": "the mean steps to the score, with twice the longest run for a seed that missed it"}
            if TO_SCORE in shown
            else {}
        ),
        RANGE: f"from five seeds on, {SURE:.0%} sure to hold the median of all possible seeds; too few below that",
        INTERVAL: f"the same, at least {SURE:.0%} sure, but narrower as there are many seeds",
        SPEED: f"until the mean training return first reaches {level}: 90% of the way to the highest curve",
        TO_SCORE: "until the first evaluation that reached stop.score, as the mean of the seeds that did",
        TIME: "of a run's whole group, so it depends on how many trained together",
    }
    verdicts = {
        "worse": "by more than luck; of sweeps whose configurations are all equal, at most 5% say this of any",
        _VERDICTS[Verdict.UNTOLD]: "the gap may be luck, or may be real; it does not mean that they are equal",
    }
    return {term: meaning for term, meaning in verdicts.items() if term in shown.get("versus best", ())} | {
        term: meaning for term, meaning in meanings.items() if term in shown
    }


def _heading(metric: str) -> str:
    return f"final {metric}" if metric == RETURN else metric if label_of(metric) in LEFT_ALIGNED else label_of(metric)


def columns(summary: pd.DataFrame, most_readings: int | None = None) -> dict[str, list[str]]:
    """By heading. Those with nothing in them are left out. The success rate is the first of the readings."""
    readings = sorted(
        (name for name in summary.columns if name.startswith(READING)), key=lambda name: not name.endswith(SUCCESS)
    )
    rows = [cells(row, readings[:most_readings]) for row in summary.to_dict("records")]
    headings = sorted(dict.fromkeys(heading for row in rows for heading in row), key="notes".__eq__)
    return {heading: column for heading in headings if any(column := [row.get(heading, "") for row in rows])}


def _padded(summary: pd.DataFrame, escape: Callable[[str], str], brief: bool = False) -> list[list[str]]:
    """The headings, a rule and the rows."""
    padded = []
    for heading, column in columns(summary, _MOST_READINGS_PRINTED if brief else None).items():
        if brief and heading in _NOT_PRINTED:
            continue
        left = heading in LEFT_ALIGNED
        texts = [escape(heading), *(map(escape, column) if left else column)]
        width = max(map(len, texts))
        first, *rest = (cell.ljust(width) if left else cell.rjust(width) for cell in texts)
        padded.append([first, "-" * width, *rest])
    return [list(row) for row in zip(*padded, strict=True)]


def failures(results: Sequence[Result]) -> list[Result]:
    return [result for result in results if result.record.status == "failed"]


def for_terminal(summary: pd.DataFrame, results: Sequence[Result], notes: Sequence[str]) -> str:
    early = summary.groupby("environment", sort=False).cumcount() < _MOST_ROWS_PRINTED
    shown, failed = summary[early | (summary["algorithm"] == BASELINE)], failures(results)
    lines = ["  ".join(row).rstrip() for row in _padded(shown, str, brief=True)]
    if len(shown) < len(summary):
        lines.append(f"... and {len(summary) - len(shown):,} more rows in the report")
    lines += ["", *(f"{term}: {meaning}." for term, meaning in terms(shown).items() if term not in (INTERVAL, TIME))]
    lines += ["", *notes] if notes else []
    for result in failed[:_MOST_FAILURES_PRINTED]:
        lines += ["", f"Failed: {result.record.name}: {result.record.error}", f"  Log: {result.folder.log_path}"]
    if len(failed) > _MOST_FAILURES_PRINTED:
        lines.append(f"... and {len(failed) - _MOST_FAILURES_PRINTED:,} more failures in the report")
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))


def as_markdown(summary: pd.DataFrame, results: Sequence[Result], answers: Sequence[str], notes: Sequence[str]) -> str:
    lines = [f"{_escape_markdown(answer)}\n" for answer in answers]
    lines += [f"| {' | '.join(row)} |" for row in _padded(summary, _escape_markdown)]
    explained = [f"{term}: {meaning}." for term, meaning in terms(summary).items()]
    lines += ["", *(f"- {_escape_markdown(note)}" for note in [*explained, *notes])]
    lines += [f"- Failed: {_escape_markdown(f'{r.record.name}: {r.record.error}')}" for r in failures(results)]
    return "\n".join(lines).rstrip() + "\n"


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&$~]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))


_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    '"': "\\textquotedbl{}",
    "-": "{-}",
}
_LATEX |= {"\\": "\\textbackslash{}", "~": "\\textasciitilde{}", "^": "\\textasciicircum{}", "|": "\\textbar{}"}
_LATEX |= {"<": "\\textless{}", ">": "\\textgreater{}"}


def as_latex(summary: pd.DataFrame) -> str:
    def escape(text: str) -> str:
        return " ".join(text.split()).translate(str.maketrans(_LATEX))

    shown = {heading: column for heading, column in columns(summary).items() if heading not in (INTERVAL, TIME)}
    body = [
        map(escape, c) if h in LEFT_ALIGNED else (re.sub(r"(?<!e)-", "$-$", x) for x in c) for h, c in shown.items()
    ]
    headings, *rows = (" & ".join(row) + r" \\" for row in [map(escape, shown), *zip(*body, strict=True)])
    sides = "".join("l" if heading in LEFT_ALIGNED else "r" for heading in shown)
    lines = [
        r"% Needs \usepackage{booktabs} and \usepackage[T1]{fontenc}.",
        rf"\begin{{tabular}}{{{sides}}}",
        r"\toprule",
    ]
    return "\n".join([*lines, headings, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


def as_csv(table: pd.DataFrame) -> str:
    text_columns = table.select_dtypes(exclude="number").columns
    safe = table.assign(**{name: table[name].map(_escape_formula) for name in text_columns})
    return safe.rename(columns=_escape_formula).to_csv(index=False, float_format="%.10g")


def _escape_formula(cell: Any) -> Any:
    """A spreadsheet runs text that starts with one of these signs, unless it is a number."""
    is_formula = isinstance(cell, str) and re.match(r"[=+\-@\t\r]", cell) and not re.fullmatch(r"[-+][\d.eE+-]+", cell)
    return f"'{cell}" if is_formula else cell
