# @package _global_
total_steps: 1_000_000
algorithm:
  gamma: 0.99
  rollout_steps: 16
  epochs: 4
  batch_size: 128
  gae_lambda: 0.98
  learning_rate: 1.0e-3
  learning_rate_decay: linear
