"""Hydra's sweep syntax as the axes of a grid."""

import itertools
import math
from collections.abc import Sequence

from hydra.core.override_parser.types import Override

from rlsweep.errors import UsageError

_MOST_JOBS = 10_000


def in_effect(defaults: Sequence[Override], typed: Sequence[Override]) -> list[Override]:
    """`defaults` are those of `hydra.sweeper.params`. One of them, or a sweep, gives way to a later value of its key.

    All others stay, in order, and so do what they do without -m: two dicts, for one, are merged.
    """
    overrides = [*defaults, *typed]

    def gives_way(index: int, override: Override) -> bool:
        replaced = any(
            (later.key_or_group, later.package) == (override.key_or_group, override.package) and not _has_dicts(later)
            for later in overrides[index + 1 :]
        )
        return replaced and (index < len(defaults) or override.is_sweep_override())

    return [override for index, override in enumerate(overrides) if not gives_way(index, override)]


def _has_dicts(override: Override) -> bool:
    values = override.sweep_iterator() if override.is_choice_sweep() else [override.value()]
    return any(isinstance(value, dict) for value in values)


def axes_of(overrides: Sequence[Override]) -> list[list[str]]:
    """The alternatives of each."""
    axes = list(map(_alternatives, overrides))
    if math.prod(map(len, axes)) > _MOST_JOBS:
        raise UsageError(f"This sweep has more than {_MOST_JOBS:,} jobs. Split it up.")
    return axes


def _alternatives(override: Override) -> list[str]:
    if not override.is_sweep_override():
        return [override.input_line or ""]
    if not override.is_discrete_sweep():
        raise UsageError(
            f"{override.input_line} cannot be swept as a grid. List values, use range(), or use rlsweep tune."
        )
    values = list(itertools.islice(override.sweep_string_iterator(), _MOST_JOBS + 1))
    if not values:
        raise UsageError(f"{override.input_line} has no values.")
    return [f"{override.get_key_element()}={value}" for value in values]
