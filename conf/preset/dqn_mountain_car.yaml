# @package _global_
total_steps: 120_000
algorithm:
  updates: 2
  warm_up_steps: 20_000
  n_step: 3
  exploration_fraction: 0.3
