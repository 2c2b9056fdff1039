# @package _global_
defaults:
  - override /algorithm: ppo
  - override /environment: pong
  - override /preset: none

total_steps: 10_000_000
algorithm:
  gamma: 0.99
  initial_log_std: 0.0
  num_envs: 8
  rollout_steps: 128
  batch_size: 256
  epochs: 4
  normalise_observations: false
  gae_lambda: 0.95
  largest_kl: null
  learning_rate: 2.5e-4
  learning_rate_decay: linear
  clip: 0.1
  clip_decay: linear
  entropy_weight: 0.01
  normalise_rewards: false
