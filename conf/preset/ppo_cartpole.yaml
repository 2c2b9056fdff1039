# @package _global_
# From RL Baselines3 Zoo.
total_steps: 100_000
algorithm:
  num_envs: 8
  rollout_steps: 32
  epochs: 20
  gamma: 0.98
  gae_lambda: 0.8
  entropy_weight: 0.0
  largest_kl: null
  learning_rate: 1.0e-3
  learning_rate_decay: linear
  clip_decay: linear
  normalise_observations: false
  normalise_rewards: false
