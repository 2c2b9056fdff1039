"""A stretch of on-policy experience."""

from typing import NamedTuple

from torch import Tensor

from rlsweep.nn import Decisions


class Rollout(NamedTuple):
    """The tensors are [runs, steps, envs]. A trace is cut where an episode or the rollout ends."""

    decisions: Decisions
    reward: Tensor
    continues: Tensor
    """1 where the next step follows on from this one, 0 at a cut."""
    bootstrap: Tensor
    """At a cut, the value of the state that the step led to, which is 0 after a termination. 0 elsewhere."""
