# @package _global_
total_steps: 1_000_000
algorithm:
  rollout_steps: 256
  gamma: 0.999
  gae_lambda: 0.98
  entropy_weight: 0.01
  largest_kl: null
  learning_rate: 1.0e-3
  learning_rate_decay: linear
