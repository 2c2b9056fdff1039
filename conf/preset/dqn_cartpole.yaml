# @package _global_
total_steps: 100_000  # in which the defaults learn it
