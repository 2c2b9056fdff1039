# @package _global_
total_steps: 500_000
