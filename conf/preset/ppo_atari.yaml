# @package _global_
# From RL Baselines3 Zoo.
total_steps: 10_000_000
algorithm:
  gamma: 0.99
  num_envs: 8
  epochs: 4
  gae_lambda: 0.95
  largest_kl: null
  learning_rate: 2.5e-4
  learning_rate_decay: linear
  clip: 0.1
  clip_decay: linear
  entropy_weight: 0.01
  normalise_observations: false
  normalise_rewards: false
