# @package _global_
total_steps: 15_000_000
algorithm:
  buffer_max: 60
  buffer_min: 20
  gamma: 0.995
  accuracy_weight: 100.0
  initial_value: 10.0
  exploration: 0.5
  learning_rate: 2.0e-3
  normalise_rewards: false
evaluation:
  episodes: 1  # neither the economy nor a greedy policy has any chance in it
