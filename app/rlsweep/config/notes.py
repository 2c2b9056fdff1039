"""What a command says first of its jobs."""

import dataclasses
import json
from collections.abc import Sequence

from rlsweep.config.compose import PlannedRun
from rlsweep.training.job import Job

_MOST_NOTES = 12


def preset_notes(runs: Sequence[PlannedRun]) -> list[str]:
    """For each pair of an algorithm and an environment: which preset applies, and what it has set."""
    notes: dict[tuple[str, str, str], str] = {}
    for run in runs:
        if (key := (run.record.algorithm, run.record.environment, run.choices["preset"])) not in notes:
            pair, steps = f"{key[0]} on {key[1]}", f"total_steps={run.job.total_steps:,}"
            steps = steps if len({other.job.total_steps for other in runs if other.choices == run.choices}) == 1 else ""
            values = [
                f"{name.removeprefix('algorithm.')}={json.dumps(value, separators=(',', ':')).strip(chr(34))}"
                for name, value in run.from_preset.items()
                if name != "total_steps"
            ]
            has_steps = "total_steps" in run.from_preset
            sets = ", ".join([steps] * has_steps + values) or "nothing that you have not changed"
            text = "no preset, so the defaults apply" if key[2] == "none" else f"the preset {key[2]} sets {sets}"
            notes[key] = f"{pair}: {text}" + f"; {steps}" * bool(steps and not has_steps) + "."
    return _at_most_a_few(list(notes.values()), "pairs")


def notes_on(jobs: Sequence[Job]) -> list[str]:
    """How their environments are handled, where that is out of the ordinary, and which networks are built."""
    environments = (each for job in jobs for each in (job.environment, job.evaluated_on))
    notes = list(dict.fromkeys(f"{each.name}: {note}." for each in environments for note in each.traits.notes))
    notes += dict.fromkeys(note for job in jobs if (note := _schedules_of(job)))
    networks: dict[str, dict[str, None]] = {}
    for job in {(repr(job.environment), repr(job.network)): job for job in jobs}.values():
        networks.setdefault(job.network.describe(job.spaces), {})[job.environment.name] = None
    return notes + _at_most_a_few(
        [f"Network for {', '.join(names)}: {text}." for text, names in networks.items()], "networks"
    )


def _schedules_of(job: Job) -> str | None:
    if job.stop.score is None and not job.stop.minutes:
        return None
    values = dataclasses.asdict(job.algorithm)
    names = [name for name, x in values.items() if x == "linear" or name in ("exploration_fraction", "final_mutation")]
    return (
        f"A run may stop early, but these go by total_steps={job.total_steps:,}: {', '.join(names)}." if names else None
    )


def _at_most_a_few(notes: list[str], kind: str) -> list[str]:
    return notes[:_MOST_NOTES] + [f"... and {len(notes) - _MOST_NOTES} more {kind}."] * (len(notes) > _MOST_NOTES)
