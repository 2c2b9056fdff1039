"""Asynchronous advantage actor-critic (Mnih et al. 2016): each worker runs A2C against the shared weights.

A worker may play several copies of the environment. The order of updates is up to the clock, so runs do not repeat.
"""

from dataclasses import dataclass
from typing import Self

from rlsweep.algorithms.a2c import A2C, A2CSettings
from rlsweep.algorithms.asynchronous import Asynchronous, WorkerSettings
from rlsweep.settings import at_most


@dataclass(frozen=True)
class A3CSettings(WorkerSettings, A2CSettings):
    def shrunk(self) -> Self:
        return at_most(super().shrunk(), workers=1)  # one worker repeats exactly


class A3C(Asynchronous):
    Settings = A3CSettings
    learner = A2C
    new_policy = staticmethod(A2C.new_policy)
