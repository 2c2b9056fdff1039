# @package _global_
# From RL Baselines3 Zoo.
total_steps: 1_000_000
algorithm:
  num_envs: 16
  normalise_observations: true
  normalise_rewards: true
