# @package _global_
defaults:
  - a2c_pong
  - _self_

total_steps: 1_500_000
algorithm:
  entropy_weight: 0.01
