"""Hydra's sweep syntax as the axes of a grid."""

import itertools
import math
from collections.abc import Sequence

from hydra.core.override_parser.types import Override

from rlsweep.errors import UsageError

_MOST_JOBS = 100_000


def axes_of(overrides: Sequence[Override]) -> list[list[str]]:
    """The alternative overrides for each key. If a key comes twice, with or without a prefix, the last one wins."""
    axes = {(override.key_or_group, override.package): _alternatives(override) for override in overrides}
    if math.prod(map(len, axes.values())) > _MOST_JOBS:
        raise UsageError(f"This sweep has more than {_MOST_JOBS:,} jobs. Split it up.")
    return list(axes.values())


def _alternatives(override: Override) -> list[str]:
    if not override.is_sweep_override():
        return [override.input_line or ""]
    if not override.is_discrete_sweep():
        raise UsageError(
            f"{override.input_line} cannot be swept as a grid. List values, use range(), or add hydra/sweeper=tune."
        )
    values = list(itertools.islice(override.sweep_string_iterator(), _MOST_JOBS + 1))
    if not values:
        raise UsageError(f"{override.input_line} has no values.")
    return [f"{override.get_key_element()}={value}" for value in values]
