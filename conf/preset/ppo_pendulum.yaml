# @package _global_
total_steps: 100_000
algorithm:
  num_envs: 8
  rollout_steps: 128
  batch_size: 128
  gamma: 0.95
  learning_rate: 2.0e-3
  learning_rate_decay: linear
