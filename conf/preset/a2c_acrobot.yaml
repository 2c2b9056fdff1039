# @package _global_
total_steps: 500_000  # in which the defaults learn it
