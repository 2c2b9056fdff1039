"""Rearranges the command line so that Hydra takes it as the user meant it."""

from collections.abc import Collection

from hydra._internal.utils import get_args_parser
from hydra.core.override_parser.overrides_parser import OverridesParser

from rlsweep.errors import UsageError, suggest

_SECTIONS_THAT_VARY = ("algorithm.", "environment.")


def arrange_for_hydra(arguments: list[str], verbs: Collection[str]) -> list[str]:
    """Flags go first, which argparse needs, and in a sweep the settings of a group become sweeps of one value.

    Hydra first composes without anything that is swept, and would refuse `environment=pong,breakout
    environment.history=2` because the default environment has no such setting.
    """
    parsed = get_args_parser().parse_intermixed_args(arguments)
    arranged = [argument for argument in arguments if argument not in parsed.overrides]
    for line in parsed.overrides:
        key, equals, value = line.partition("=")
        if not equals and line.isalpha() and not parsed.shell_completion:
            raise UsageError(
                f"There is no command '{line}'. {suggest(line, verbs)} To train, give only key=value overrides."
            )
        deferred = parsed.multirun and value and key.lstrip("+").startswith(_SECTIONS_THAT_VARY)
        if deferred and not OverridesParser.create().parse_override(line).is_sweep_override():
            line = f"{key}=choice({value})"
        arranged.append(line)
    return arranged
