# @package _global_
total_steps: 500_000
algorithm:
  epochs: 4
  gae_lambda: 0.94
