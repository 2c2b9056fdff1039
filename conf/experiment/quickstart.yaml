# @package _global_
# What `make sweep` runs.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm: a2c,ppo
      environment: cartpole,acrobot
      seed: range(4)
