# @package _global_
total_steps: 500_000
algorithm:
  gamma: 0.99
  learning_rate: 3.0e-4
  learning_rate_decay: constant
  epochs: 4
  gae_lambda: 0.94
