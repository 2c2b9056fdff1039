# @package _global_
defaults:
  - override /algorithm: ppo
  - override /environment: half_cheetah
  - override /preset: none

total_steps: 1_000_000
algorithm:
  gamma: 0.99
  gae_lambda: 0.95
  entropy_weight: 0.0
  largest_kl: null
  learning_rate: 3.0e-4
  learning_rate_decay: constant
  initial_log_std: 0.0
  num_envs: 1
  rollout_steps: 2048
  batch_size: 64
  normalise_observations: false
  normalise_rewards: false
