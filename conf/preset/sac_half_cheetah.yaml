# @package _global_
total_steps: 1_000_000
algorithm:
  num_envs: 4
  updates: 2
  warm_up_steps: 10_000
  exploration_persistence: 0.0
  learning_rate: 6.0e-4
  learning_rate_decay: linear
  normalise_observations: false
  normalise_rewards: false
