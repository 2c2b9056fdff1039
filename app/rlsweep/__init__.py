"""Reinforcement-learning sweeps as one batched computation.

agent = rlsweep.load("runs/SWEEP/RUN")
action = agent.act(observation)
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
