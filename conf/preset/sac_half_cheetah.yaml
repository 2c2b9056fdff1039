# @package _global_
total_steps: 1_000_000
algorithm:
  num_envs: 6
  updates: 2
  warm_up_steps: 10_000
  tau: 0.01
  initial_temperature: 0.2
  learning_rate: 1.0e-3
  learning_rate_decay: linear
