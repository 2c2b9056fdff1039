# @package _global_
# From RL Baselines3 Zoo.
total_steps: 500_000
algorithm:
  normalise_observations: false
  normalise_rewards: false
