"""Rearranges the command line so that Hydra takes it as the user meant it."""

import sys
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Collection

from hydra._internal.utils import get_args_parser

from rlsweep.errors import UsageError, suggest

_SECTIONS_THAT_VARY = ("algorithm.", "environment.", "environment={", "algorithm={")

command_line = ["rlsweep", *sys.argv[1:]]
"""As typed, before it is rearranged."""
typed_for_sweep: list[str] = []
"""All the overrides of a command with -m that are not Hydra's own, in their order."""


_check_help = ArgumentParser._check_help  # type: ignore[attr-defined]


def _check_plain_help(parser: ArgumentParser, action: Action) -> None:
    """Hydra 1.3 gives one flag an object in place of a help text, and argparse would refuse to build its parser."""
    if isinstance(action.help, str):
        _check_help(parser, action)


ArgumentParser._check_help = _check_plain_help  # type: ignore[attr-defined]


def parse_as_hydra(arguments: list[str]) -> Namespace:
    return get_args_parser().parse_intermixed_args(arguments)


def _require_one_mode(parsed: Namespace) -> None:
    modes = {"-m": parsed.multirun, "--run": parsed.run, "--cfg": parsed.cfg, "--info": parsed.info}
    modes["--shell-completion"] = parsed.shell_completion
    chosen = [flag for flag, given in modes.items() if given]
    if len(chosen) > 1:
        hint = " To see a config, leave out -m and give each setting one value." * ("-m" in chosen)
        raise UsageError(f"Choose one of {' and '.join(chosen)}.{hint}")


def arrange_for_hydra(arguments: list[str], verbs: Collection[str]) -> list[str]:
    """Flags go first, which argparse needs, and in a sweep the settings of a group are kept for the sweeper.

    Hydra first composes without anything that is swept, and would refuse `environment=pong,breakout
    environment.history=2` because the default environment has no such setting.
    """
    parsed = parse_as_hydra(arguments)
    arranged = [argument for argument in arguments if argument not in parsed.overrides]
    _require_one_mode(parsed)
    for line in parsed.overrides:
        if "=" not in line and line.isalpha() and not parsed.shell_completion:
            raise UsageError(
                f"There is no command '{line}'. {suggest(line, verbs)} To train, give only key=value overrides."
            )
        if parsed.multirun and not line.lstrip("+~").startswith(("hydra.", "hydra/")):
            typed_for_sweep.append(line)
        if not (parsed.multirun and line.lstrip("+~").startswith(_SECTIONS_THAT_VARY)):
            arranged.append(line)
    return arranged
