"""One file an algorithm.

Checking a config imports these files for their settings, so they leave torch unloaded until a trainer is built: they
use tensors' own methods, and reach the packages below as `nn.Name` and `experience.Name`.
"""
