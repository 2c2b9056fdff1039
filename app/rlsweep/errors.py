"""Errors that are the user's to fix, and the wording they share."""

import difflib
import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path


class UsageError(Exception):
    """Bad input. The command prints the message alone, without a traceback."""


class Unfinished(Exception):
    """Some runs did not finish. The summary has said which, and why, so the command only exits with status 1."""


def suggest(wrong: object, choices: Iterable[object], prefix: str = "") -> str:
    """'Did you mean ...?' with the nearest choice, or the choices if none is near."""
    names = sorted(str(choice) for choice in choices)
    by_lowercase = {name.lower(): name for name in names}
    typed = str(wrong).lower()
    near = difflib.get_close_matches(typed, by_lowercase, n=1) or [
        name for name in by_lowercase if typed in name or typed == "".join(word[:1] for word in name.split("_"))
    ]
    if near:
        return f"Did you mean {prefix}{by_lowercase[near[0]]}?"
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"


def missing_extra(needed_by: str, extra: str) -> UsageError:
    tools = ", which is built with SWIG and a C++ compiler" if extra == "box2d" else ""
    return UsageError(f"{needed_by} needs the {extra} extra{tools}. In rlsweep's folder, run: pip install '.[{extra}]'")


def describe(error: BaseException) -> str:
    """An exception on one line."""
    text = " ".join(str(error).split())
    return text if isinstance(error, UsageError) else f"{type(error).__name__}: {text}".removesuffix(": ")


def place_of_error(error: BaseException) -> str:
    """' (FILE, line N)', for its innermost line in a user's code, or failing that in an algorithm's."""
    lines = traceback.extract_tb(error.__traceback__)
    package, library = str(Path(__file__).parent), sysconfig.get_path("stdlib")
    users = [
        at for at in lines if not at.filename.startswith((package, library, "<")) and "-packages/" not in at.filename
    ]
    chosen = users or [at for at in lines if at.filename.startswith(f"{package}/algorithms/")]
    return f" ({chosen[-1].filename}, line {chosen[-1].lineno})" if chosen else ""
