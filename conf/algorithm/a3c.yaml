defaults:
  - a2c
  - _self_

_target_: rlsweep.algorithms.a3c.A3C
workers: 2  # processes; the other settings are those of each one's A2C
entropy_weight: 0.01
