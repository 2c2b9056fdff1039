# @package _global_
total_steps: 500_000
algorithm:
  num_envs: 16
  normalise_observations: true
  normalise_rewards: true
