# @package _global_
total_steps: 500_000
algorithm:
  entropy_weight: 0.0
