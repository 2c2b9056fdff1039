# @package _global_
total_steps: 300_000  # in which the defaults learn it
