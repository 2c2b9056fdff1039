"""Asynchronous advantage actor-critic (Mnih et al. 2016): each worker runs A2C against the shared weights.

A worker may play several copies of the environment. The order of updates is up to the clock, so runs do not repeat.
"""

from dataclasses import dataclass

from rlsweep.algorithms.a2c import A2C, A2CSettings
from rlsweep.algorithms.asynchronous import Asynchronous, WorkerSettings


@dataclass(frozen=True)
class A3CSettings(WorkerSettings, A2CSettings):
    pass


class A3C(Asynchronous):
    Settings, learner = A3CSettings, A2C
    new_policy = staticmethod(A2C.new_policy)
