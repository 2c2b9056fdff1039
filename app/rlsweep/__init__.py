"""Reinforcement-learning sweeps as one batched computation.

sweep = rlsweep.train("algorithm=ppo,dqn", "seed=0,1", "total_steps=2e4", env=MyEnv)
action = sweep.best_agent().act(observation)
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("open")  # so that `import *` does not hide the built-in one
