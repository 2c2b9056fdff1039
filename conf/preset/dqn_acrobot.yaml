# @package _global_
total_steps: 100_000
algorithm:
  target_interval: 250
  n_step: 3
  exploration_fraction: 0.1
  exploration_persistence: 0.0
  learning_rate: 3.0e-3
  normalise_observations: false
