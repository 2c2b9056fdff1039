# @package _global_
total_steps: 100_000
algorithm:
  target_interval: 250
  learning_rate: 3.0e-3
  normalise_observations: false
network:
  activation: relu
