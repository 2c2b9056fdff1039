# @package _global_
total_steps: 100_000
algorithm:
  n_step: 10
  target_interval: 500
  learning_rate: 2.0e-3
network:
  activation: relu
