# @package _global_
total_steps: 100_000
algorithm:
  target_interval: 250
  learning_rate: 3.0e-3
  huber_delta: 1.0
  normalise_observations: false
network:
  activation: relu
