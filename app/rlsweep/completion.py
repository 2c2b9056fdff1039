"""Tab completion of the verbs, beside Hydra's own of the overrides."""

import os
import re
from pathlib import Path

from rlsweep.verbs import TAKE_OVERRIDES, VERBS, flags_of

_TAKE_SWEEPS = "resume", "report", "evaluate", "export"


def complete(shell: str) -> bool:
    """Prints the candidates. Returns whether Hydra may have more, for the line as this leaves it."""
    line = os.environ.get("COMP_LINE", "")
    program, *words = [*line.split(), *[""] * line.endswith(" ")] or [""]
    verb, candidates = words[0] if len(words) > 1 and words[0] in VERBS else None, []
    if len(words) == 1:
        candidates = list(VERBS)
    elif verb and words[-1].startswith("-"):
        candidates = flags_of(verb)
    elif verb in _TAKE_SWEEPS and (len(words) == 2 or verb == "report"):
        candidates = _names(words[-1])
    if fitting := [word for word in candidates if word.startswith(words[-1])]:
        print(*fitting, sep="\n" if shell == "fish" else " ", flush=True)
    if verb in TAKE_OVERRIDES:
        os.environ["COMP_LINE"] = " ".join([program, *words[1:]])
    return verb is None or (verb in TAKE_OVERRIDES and not words[-1].startswith("-"))


def _names(start: str) -> list[str]:
    from rlsweep.report.lookup import BEST, LATEST
    from rlsweep.store.locate import names_of
    from rlsweep.store.sweep import sweeps_in

    every = dict.fromkeys([LATEST, *(name for sweep in sweeps_in(Path("runs")) for name in names_of(sweep))])
    names = [name for name in every if re.fullmatch(r"[\w.-]+", name)]  # the shell would expand any other
    return [f"{name}/{BEST}" for name in names] if "/" in start else names
