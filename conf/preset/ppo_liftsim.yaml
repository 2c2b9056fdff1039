# @package _global_
total_steps: 42_000_000
algorithm:
  gamma: 0.99
  num_envs: 24
  rollout_steps: 256
  epochs: 2
  batch_size: 2048
  entropy_weight: 0.003
  gae_lambda: 0.95
  largest_kl: null
  learning_rate: 1.0e-3
  learning_rate_decay: linear
  normalise_observations: false
network:
  activation: relu
