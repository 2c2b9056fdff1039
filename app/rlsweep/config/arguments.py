"""Rearranges the command line so that Hydra takes it as the user meant it."""

from hydra._internal.utils import get_args_parser
from hydra.core.override_parser.overrides_parser import OverridesParser

_GROUPS = ("algorithm", "environment", "network", "experiment")


def arrange_for_hydra(arguments: list[str]) -> list[str]:
    """Flags go first, which argparse needs, and a swept group is also given its first choice.

    Hydra composes once without the swept keys, and would refuse `environment=pong,breakout environment.history=2`
    because the default environment has no such setting. In the sweep itself the later override wins.
    """
    overrides = get_args_parser().parse_intermixed_args(arguments).overrides
    arranged = [argument for argument in arguments if argument not in overrides]
    for line in overrides:
        if line.partition("=")[0] in _GROUPS:
            override = OverridesParser.create().parse_override(line)
            if override.is_choice_sweep():
                arranged.append(f"{override.key_or_group}={next(override.sweep_string_iterator())}")
        arranged.append(line)
    return arranged
