"""Speed, beneath plain torch. It takes over only what it can do with the same result, and steps aside for the rest."""

from rlsweep.accelerate.backend import TunedBackend, new_backend

__all__ = ["TunedBackend", "new_backend"]
