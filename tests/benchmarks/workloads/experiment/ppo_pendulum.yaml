# @package _global_
defaults:
  - override /algorithm: ppo
  - override /environment: pendulum
  - override /preset: none

total_steps: 3_000_000
algorithm:
  num_envs: 4
  rollout_steps: 1024
  epochs: 2
  batch_size: 256
  gamma: 0.9
  gae_lambda: 0.95
  entropy_weight: 0.0
  initial_log_std: 0.0
  learning_rate: 1.0e-3
  learning_rate_decay: constant
  largest_kl: null
  normalise_observations: false
  normalise_rewards: false
network:
  activation: relu
