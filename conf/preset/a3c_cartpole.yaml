# @package _global_
total_steps: 500_000
algorithm:
  entropy_weight: 0.0
  normalise_observations: false
  normalise_rewards: false
